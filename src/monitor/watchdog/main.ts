import { workerData } from 'node:worker_threads';
import { Watchdog } from './watchdog.ts';

new Watchdog(workerData);
