import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dist, node, scratchDir } from '../support.ts';

/** Runs one host three times at once: bare, under `register`, and as `run` watches it. Findings go to a file. */
export async function bareAndWatched(args, { env = {}, ...options } = {}) {
  const behaviour = async (...preload) => {
    const cwd = scratchDir();
    const json = join(cwd, 'recording.ndjson');
    writeFileSync(json, '');
    const watchedEnv = { LOOPSCOPE_JSON: json, LOOPSCOPE_RUN: JSON.stringify({ json }), NODE_NO_WARNINGS: '1', ...env };
    const result = await node([...preload, ...args], { cwd, env: watchedEnv, ...options });
    return { ...result, stderr: result.stderr.replaceAll(/^\s+at .*\n/gm, '') };
  };
  const [bare, ...watched] = await Promise.all([
    behaviour(),
    behaviour('-r', dist('register')),
    behaviour('-r', dist('run-preload')),
  ]);
  return { bare, watched };
}
