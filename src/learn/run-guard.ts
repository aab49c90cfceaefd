// A script that the page runs under `loopscope run` may do no more harm than under `explain`.
import { writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { guard, withTemporaryFolder } from '../explain/guard.ts';
import { DEFAULT_PLAN } from '../explain/plan.ts';

const REFUSED_EXIT_CODE = 1;

// The monitor writes its recording beside the temporary folder.
guard(withTemporaryFolder(DEFAULT_PLAN.allow, dirname(process.env.TMPDIR!)), ({ message }) => {
  writeSync(2, `loopscope: ${message} [LOOPSCOPE_REFUSED]\n`);
  process.exit(REFUSED_EXIT_CODE);
});
