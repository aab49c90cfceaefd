// Preloaded into a script that the page runs under `loopscope run`. The guard wraps Node's native calls, and the monitor
// would blame a wrapper for a stall inside one. Under a `node:` name the guard counts as part of Node.
import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import guard from 'embed:./run-guard.ts';

const install = compileFunction(guard, ['require', '__dirname', '__filename'], { filename: 'node:internal/loopscope' });
install(createRequire(import.meta.filename), import.meta.dirname, import.meta.filename);
