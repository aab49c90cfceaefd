// A server writes its --cpu-prof only if it exits by itself, so it is asked to through its input.
if (require('node:worker_threads').isMainThread) process.stdin.on('data', () => process.exit(0));
