// Preloaded into the real runs of `explain --verify`, which may do no more harm than the simulated ones.
import { writeSync } from 'node:fs';
import { type Allow, guardProcess } from '../sim/bindings/io.ts';
import { CHANNEL_FD } from './protocol.ts';

guardProcess(JSON.parse(process.env.LOOPSCOPE_EXPLAIN_ALLOW!) as Allow, (error) => {
  writeSync(CHANNEL_FD, error.message);
  process.kill(process.pid, 'SIGKILL');
});
