// Large inputs for the viewer's benchmark, shaped like those of a busy service and of a long-running script.
const BEGAN_AT = Date.UTC(2026, 0, 1);
const KINDS = ['block', 'block', 'block', 'starvation', 'gc', 'pool'];

/** The lines of a recording: 8 processes, a stall and a window a second in each, 200 causes on 50 routes. */
export function* recordingLines(findingCount) {
  const origin = (index) => ({
    time: new Date(BEGAN_AT + index * 125).toISOString(),
    hostname: 'bench',
    pid: 100 + (index % 8),
    threadId: 0,
  });
  for (let index = 0; index < 8; index++) {
    const about = { node: process.versions.node, title: 'server.js', cwd: '/srv', thresholdMs: 50, launcher: false };
    yield { type: 'header', format: 'loopscope', version: 1, ...origin(index), ...about };
  }
  for (let index = 0; index < findingCount; index++) {
    const cause = (index * 7) % 200;
    const durationMs = 50 + ((index * 37) % 400);
    const place = (depth) => ({ file: `/srv/src/module${cause}.js`, line: 10 + depth, function: `handler${depth}` });
    const frames = Array.from({ length: 25 }, (_, depth) => ({ ...place(depth), parent: Math.min(depth - 1, 15) }));
    yield {
      type: 'finding',
      id: `stall-${index}`,
      ...origin(index),
      kind: KINDS[cause % KINDS.length],
      activity: 'javascript',
      durationMs,
      phase: 'poll',
      culprit: place(0),
      route: `GET /things/${cause % 50}`,
      stack: Array.from({ length: 16 }, (_, depth) => place(depth)),
      advice: 'Split the work into pieces and yield between them, or move it to a worker thread.',
      excerpts: [{ file: place(0).file, firstLine: 8, lines: Array(5).fill('  const rows = table.map(render);') }],
      samples: {
        intervalMs: 5,
        frames,
        ticks: Array.from({ length: durationMs / 5 }, (_, at) => 15 + ((at + index) % 10)),
      },
    };
    const delay = { count: 50, minMs: 0, meanMs: 2, maxMs: durationMs, stddevMs: 1, p50Ms: 1, p90Ms: 2, p99Ms: 3 };
    const load = { utilization: durationMs / 1000, poolWaitMs: index % 5 };
    yield { type: 'window', ...origin(index), durationMs: 1000, delay: { ...delay, buckets: [[1, 50]] }, ...load };
  }
}

/** A script that `explain` lists in about `stepCount` steps, with a tenth as many timers waiting at once. */
export const scriptOf = (stepCount) => `
for (let i = 0; i < ${stepCount / 10 - 1}; i++) setTimeout(() => {}, 60_000);
function turn(left) {
  if (left % 10 === 0) console.log('turns left:', left);
  if (left > 0) process.nextTick(() => setImmediate(turn, left - 1));
}
turn(${(stepCount * 9) / 20 - 1});
`;
