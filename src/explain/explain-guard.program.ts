// Preloaded into workers and into the real runs of `--verify`, which may do no more harm than the simulated ones.
import { writeSync } from 'node:fs';
import { getEnvironmentData } from 'node:worker_threads';
import { type Allow, forReal, installIo, revealFileJobs } from '../sim/api/enumerate.ts';
import { ALLOW_KEY, guard } from './guard.ts';
import { CHANNEL_FD, failure } from './protocol.ts';

installIo();
// Later, it would hold up the script and change its timing.
revealFileJobs();
guard((getEnvironmentData(ALLOW_KEY) ?? JSON.parse(process.env[ALLOW_KEY]!)) as Allow, ({ message }) =>
  forReal(() => {
    writeSync(CHANNEL_FD, `${JSON.stringify(failure({ code: 'LOOPSCOPE_REFUSED', message }))}\n`);
    process.kill(process.pid, 'SIGKILL');
  }),
);
