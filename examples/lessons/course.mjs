// The one source of the course. `loopscope learn` shows it, and scripts/build-lessons.mjs writes docs/lessons.md from it.
// `Lesson` in src/model/lesson.ts describes the fields. Two more are used here:
// - `outputs` holds every order, with `|` between lines, under the first release of Node that gives them.
// - A goal's `edits` are pairs of old and new text, which turn the script into a solution.
import { readFileSync } from 'node:fs';

const CHAPTERS = {
  'Five ways to schedule': [
    {
      file: '01-five-ways.cjs',
      title: 'Five ways to say “later”',
      intro:
        'Node runs one piece of JavaScript at a time. Each of the first five calls only puts a callback in a queue, and there are four different queues.',
      outputs: {
        20: [
          'script | tick | promise | microtask | timeout | immediate',
          'script | tick | promise | microtask | immediate | timeout',
        ],
      },
      answer:
        'The script ends first. Then Node runs every tick, and then every microtask. Promises and `queueMicrotask` share that one queue. The timeout and the immediate race, which lesson 4 explains.',
      goal: {
        text: 'Make `microtask` print before `promise`.',
        hint: 'They share a queue, and it runs first in, first out.',
        prints: [['microtask', 'promise']],
        keeps: ["queueMicrotask(() => console.log('microtask'))", ".then(() => console.log('promise'))"],
        edits: [
          ["queueMicrotask(() => console.log('microtask'));\n", ''],
          ['Promise.resolve()', "queueMicrotask(() => console.log('microtask'));\nPromise.resolve()"],
        ],
      },
    },
    {
      file: '02-five-ways-module.mjs',
      title: 'The same in an ES module',
      intro: 'Only the ending of the file name has changed. It matters, because Node starts a module in another way.',
      outputs: {
        20: ['script | promise | microtask | tick | immediate | timeout'],
        22: [
          'script | promise | microtask | tick | timeout | immediate',
          'script | promise | microtask | tick | immediate | timeout',
        ],
        26.14: [
          'script | tick | promise | microtask | timeout | immediate',
          'script | tick | promise | microtask | immediate | timeout',
        ],
      },
      answer:
        "Before Node 26.14, a module's body runs inside a microtask, so that queue is emptied before the ticks. From 26.14, a module with no top-level `await` runs synchronously, and its ticks come first, as in CommonJS. Node 20 also reads the module through the pool, which puts the body inside poll and ends the race. So never rely on a tick beating a promise at the top of a module.",
      goal: {
        text: 'Add one line, so that `tick` prints before `script`.',
        hint: 'A module may `await` at its top level. Await something that comes after the ticks.',
        prints: [['tick', 'script']],
        keeps: ["process.nextTick(() => console.log('tick'));", "console.log('script');"],
        edits: [
          ["console.log('script')", "await new Promise((resolve) => setImmediate(resolve));\nconsole.log('script')"],
        ],
      },
    },
    {
      file: '03-five-ways-after-read.mjs',
      title: 'The same after an await',
      intro:
        'Now the six lines run when a file has been read. Think of where the loop is at that moment, and which queue is being emptied.',
      outputs: { 20: ['script | promise | microtask | tick | immediate | timeout'] },
      answer:
        'After an `await`, the code is a microtask, so the microtasks that it queues run before its tick. This one follows a callback in poll, and the check phase, which runs immediates, comes before the next timers phase.',
      goal: {
        text: 'Make `tick` print before `promise` again, and keep the read.',
        hint: 'Run the six lines from a callback that is not a microtask.',
        prints: [['script', 'tick', 'promise']],
        keeps: [
          'await readFile(',
          "process.nextTick(() => console.log('tick'))",
          "Promise.resolve().then(() => console.log('promise'))",
        ],
        edits: [[/setTimeout[^]*/, (lines) => `setImmediate(() => {\n${lines.replace(/^(?=.)/gm, '  ')}});\n`]],
      },
    },
  ],
  'Timers and immediates': [
    {
      file: '04-timeout-or-immediate.cjs',
      title: 'Timeout against immediate',
      intro: 'The loop opens by running the timers that are due. It runs immediates later, in its check phase.',
      outputs: { 20: ['timeout | immediate', 'immediate | timeout'] },
      answer:
        'Either can win. A delay of 0 is really 1 ms, so the timeout comes first only if the clock has ticked by the time the loop starts.',
      goal: {
        text: 'Make `immediate` come first in every order.',
        hint: 'A longer delay only makes it likely. To be sure, set the timer from the immediate.',
        prints: [['immediate', 'timeout']],
        keeps: ['setImmediate(', "setTimeout(() => console.log('timeout'), 0)"],
        edits: [
          ["() => console.log('immediate'));\n", "() => {\n  console.log('immediate');\n  "],
          ['0);\n', '0);\n});\n'],
        ],
      },
    },
    {
      file: '05-timeout-or-immediate-in-io.cjs',
      title: 'The race inside an I/O callback',
      intro: 'I/O callbacks run in the poll phase. The ring shows which phase comes next.',
      outputs: { 20: ['immediate | timeout'] },
      answer: 'From poll, check always comes before timers, so there is no race here.',
      goal: {
        text: 'Bring the race back: keep both calls behind `stat`, and make both orders possible.',
        hint: 'Make the two calls from the check phase. An immediate that is queued there waits for the next iteration.',
        prints: [['immediate'], ['timeout']],
        races: true,
        keeps: [
          'stat(__filename',
          "setTimeout(() => console.log('timeout'), 0)",
          "setImmediate(() => console.log('immediate'))",
        ],
        edits: [
          [/ {2}setTimeout.*\n.*\n/, (lines) => `  setImmediate(() => {\n${lines.replace(/^(?=.)/gm, '  ')}  });\n`],
        ],
      },
    },
    {
      file: '06-late-timer.cjs',
      title: 'A late timer',
      intro: "A timer's delay is the least that it waits. In this lesson a file takes 95 ms to read.",
      latencies: { fs: 95 },
      outputs: { 20: ['file handled | timer, late'] },
      answer:
        "Poll sleeps for 95 ms, the read's callback takes 30, and the timer of 100 ms fires at 125. Nothing interrupts a callback.",
      goal: {
        text: 'Make the timer fire on time, and still do the 30 ms of work.',
        hint: 'Put the work off until the timer has fired, or cut it into short slices.',
        prints: [['timer, on time'], ['file handled']],
        keeps: [
          ">= 120 ? 'timer, late' : 'timer, on time'), 100)",
          'readFile(__filename',
          'while (performance.now() <',
        ],
        edits: [
          [
            / {2}const until[^]*handled'\);\n/,
            (lines) => `  setTimeout(() => {\n${lines.replace(/^(?=.)/gm, '  ')}  }, 20);\n`,
          ],
        ],
      },
    },
  ],
  'Letting the loop turn': [
    {
      file: '07-tick-starvation.cjs',
      title: 'Slices that let nothing in',
      intro:
        'A long job is cut into slices so that other work can run in between. Whether it can depends on the queue.',
      outputs: { 20: ['job done | heartbeat with 0 slices left'] },
      answer:
        'Node goes back to the loop only when no tick or microtask is left. Slices made with ticks or promises let nothing in, which is called starvation.',
      goal: {
        text: 'Let the heartbeat in before the job is done.',
        hint: 'Queue each slice where the loop has to turn to reach it.',
        prints: [['heartbeat', 'job done']],
        keeps: ['let left = 5000', 'setImmediate(() => console.log(`heartbeat'],
        edits: [['process.nextTick(slice)', 'setImmediate(slice)']],
      },
    },
    {
      file: '08-tick-starvation-fixed.cjs',
      title: 'Slices that yield',
      intro: 'This time each slice is an immediate. Watch the count of iterations in the ring as you step.',
      outputs: { 20: ['heartbeat with 4999 slices left | job done'] },
      answer:
        'An immediate that is queued from the check phase waits for the next iteration, so the whole loop turns between two slices.',
      goal: {
        text: 'A turn for each slice is wasteful. Do 1,000 slices a turn, so that the heartbeat sees 4000 left.',
        hint: 'Call `slice` directly, unless `left` is a multiple of 1,000.',
        prints: [['heartbeat with 4000 slices left', 'job done']],
        keeps: ['let left = 5000', 'heartbeat with ${left} slices left'],
        edits: [
          [
            / {2}if \(--left.*\n.*\n/,
            "  if (--left === 0) console.log('job done');\n  else if (left % 1000 === 0) setImmediate(slice);\n  else slice();\n",
          ],
        ],
      },
    },
    {
      file: '09-work-in-a-promise.cjs',
      title: 'Work in an async function',
      intro:
        'An async function returns a promise. That says how its result is handed over, and nothing about when its code runs.',
      outputs: { 20: ['resized | asked for a resize | then | timer'] },
      answer:
        'An async function runs on the spot, up to its first `await`. All 50 ms pass inside the call, and the timer waits.',
      goal: {
        text: 'Let the timer fire before the resize ends, and keep the work on this thread.',
        hint: 'Work for 10 ms at a time, and `await` an immediate in between. `await null` is not enough: try it.',
        prints: [['timer', 'resized', 'then']],
        keeps: ['while (performance.now() <', "setTimeout(() => console.log('timer'), 5)"],
        edits: [
          [
            / {2}const until.*\n.*\n/,
            '  for (let slice = 0; slice < 5; slice++) {\n    const until = performance.now() + 10;\n    while (performance.now() < until);\n    await new Promise((resolve) => setImmediate(resolve));\n  }\n',
          ],
        ],
      },
    },
    {
      file: '10-work-in-a-worker.cjs',
      title: 'Work in a worker',
      intro: 'A worker is another thread, with a loop of its own. Its messages reach this loop in the poll phase.',
      outputs: { 20: ['asked for a resize | timer | resized'] },
      answer:
        'The work runs beside the loop, so the timer fires while the worker is busy. No schedule controls a real thread, so loopscope does not promise that this is the only order.',
      goal: {
        text: 'Print `saved` as soon as the resize is done, with no timer to guess when that is.',
        hint: "The worker's message is the only news of it that this thread gets.",
        prints: [['asked for a resize', 'resized', 'saved']],
        hasWorker: true,
        keeps: ['new Worker(', ".on('message'"],
        edits: [['console.log);', "(message) => {\n  console.log(message);\n  console.log('saved');\n});"]],
      },
    },
  ],
  'The thread pool': [
    {
      file: '11-five-jobs-four-threads.cjs',
      title: 'Five jobs, four threads',
      intro:
        'Files, name lookups, `crypto` and `zlib` run on a small pool of threads. In this lesson each `crypto` job takes 100 ms.',
      latencies: { crypto: 100 },
      outputs: {
        20: ['done after 100 ms | done after 100 ms | done after 100 ms | done after 100 ms | done after 200 ms'],
      },
      answer:
        'The pool has four threads, so the fifth job waits for one, however small it is. The loop is idle meanwhile.',
      goal: {
        text: 'Have all five jobs done after 100 ms.',
        hint: 'libuv reads `process.env.UV_THREADPOOL_SIZE` when the pool is first used.',
        prints: [Array.from({ length: 5 }, () => 'done after 100 ms')],
        never: 'done after 200 ms',
        keeps: ['job < 5', 'hash(() =>', 'Date.now() - began'],
        edits: [['const began', 'process.env.UV_THREADPOOL_SIZE = 5;\nconst began']],
      },
    },
    {
      file: '12-pool-or-kernel.cjs',
      title: 'Pool or kernel',
      intro:
        'Not all I/O needs a thread: the kernel itself says when a socket is ready. Each `crypto` job takes 100 ms here too.',
      latencies: { crypto: 100 },
      outputs: { 20: ['socket at once | file had to wait'] },
      answer: 'Sockets carry on while the pool is full. A file needs a thread, so slow hashing makes files slow too.',
      goal: {
        text: 'Get the file at once as well, with the same four jobs.',
        hint: 'The pool takes its jobs first come, first served.',
        prints: [['file at once'], ['socket at once']],
        keeps: ['job < 4; job++) hash(', 'stat(__filename', '< 90'],
        edits: [[/(for \(let job.*\n)(.*\n)/, '$2$1']],
      },
    },
  ],
  'Deferring on purpose': [
    {
      file: '13-emit-from-a-constructor.cjs',
      title: 'An event from a constructor',
      intro: 'Events feel asynchronous, but `emit` is a plain function call.',
      outputs: { 20: ['listening | heard warm'] },
      answer:
        '`emit` calls its listeners on the spot, and in a constructor there are none yet. A tick waits until the caller has added one.',
      goal: {
        text: 'Have the listener hear `powered`, and then `warm`.',
        hint: 'Defer the first event as the second is deferred.',
        prints: [['heard powered', 'heard warm']],
        keeps: ["this.emit('status', 'powered')", "new Printer().on('status'"],
        edits: [["this.emit('status', 'powered')", "process.nextTick(() => this.emit('status', 'powered'))"]],
      },
    },
    {
      file: '14-deferred-errors.cjs',
      title: 'A callback that comes too soon',
      intro: 'A caller expects the line after the call to run before the callback does.',
      outputs: { 20: ['hasty callback sees nothing | patient callback sees the request'] },
      answer:
        'A function that sometimes calls back at once runs that callback before its caller is ready. Defer the error too.',
      goal: {
        text: 'Fix `hasty` without `process.nextTick`, so that its callback sees the request.',
        hint: '`queueMicrotask` also waits for the caller to finish, and browsers have it too.',
        prints: [['hasty callback sees the request'], ['patient callback sees the request']],
        keeps: ["let request = 'nothing'; parse('x'"],
        edits: [[/=> (done\(new.*);/, '=> queueMicrotask(() => $1);']],
      },
    },
  ],
  'What keeps the loop alive': [
    {
      file: '15-unref.cjs',
      title: 'Timers that do not count',
      intro:
        'The process ends when nothing referenced is left. `unref()` takes a timer out of that count, and does not cancel it.',
      outputs: { 20: ['early flush | work | exit'] },
      answer:
        'An unreferenced timer fires as long as something else keeps the process alive. After 50 ms nothing does.',
      goal: {
        text: 'Have the late flush happen too, and leave both flushes as they are.',
        hint: 'Something referenced has to outlast it.',
        prints: [['early flush', 'late flush', 'exit']],
        keeps: ["console.log('late flush'), 200).unref();"],
        edits: [['50)', '250)']],
      },
    },
    {
      file: '16-pending-and-close.cjs',
      title: 'The pending and close phases',
      intro:
        'Two phases are rarely seen. Pending runs callbacks for what the kernel finished at once, and close runs those of closed handles.',
      outputs: { 20: ['pending: end was sent | check: immediate | close: socket'] },
      answer:
        'Pending callbacks get a turn straight after poll. A `close` event waits for the close phase, which follows check.',
      goal: {
        text: 'Make the immediate print after the socket has closed.',
        hint: 'An immediate that another immediate queues runs in the next iteration.',
        prints: [['pending: end was sent', 'close: socket', 'check: immediate']],
        keeps: ["setImmediate(() => console.log('check: immediate'))", "accepted.on('close'"],
        edits: [[/(setImmediate.*);/, 'setImmediate(() => $1);']],
      },
    },
    {
      file: '17-no-loop.cjs',
      title: 'No loop at all',
      intro: 'This script is asynchronous, and has no timer and no I/O.',
      outputs: { 20: ['first half | end of file | second half | exit'] },
      answer: 'Ticks and promises belong to Node and V8, not to the loop. This script ends without one iteration.',
      goal: {
        text: 'Print `end of file` only when `main` has finished.',
        hint: '`main()` returns a promise.',
        prints: [['first half', 'second half', 'end of file', 'exit']],
        keeps: ['await new Promise((resolve) => process.nextTick(resolve));'],
        edits: [
          ["console.log('end of file');\n", ''],
          ['\nmain();', "\nmain().then(() => console.log('end of file'));"],
        ],
      },
    },
  ],
  'Puzzles that people meet': [
    {
      file: '18-return-a-promise.cjs',
      title: 'Returning a promise from then',
      intro:
        'Each `then` callback is one microtask, so two chains take turns. One callback here returns a promise that is already fulfilled.',
      outputs: { 20: ['0 | 1 | 2 | 3 | 4 | 5'] },
      answer:
        "Resolving a promise with another promise costs two more microtasks: one calls the inner promise's `then`, and one passes its result on. The other chain prints two lines meanwhile.",
      goal: {
        text: 'Make the chains take strict turns, with `4` straight after `1`.',
        hint: 'A plain value needs no adopting.',
        prints: [['0', '1', '4', '2', '3', '5']],
        keeps: ['.then((value) => console.log(value))'],
        edits: [['Promise.resolve(4)', '4']],
      },
    },
    {
      file: '19-return-await.cjs',
      title: 'return, or return await',
      intro:
        '`return await` looks like a wasted step. Count the microtasks that each function needs to settle its promise.',
      outputs: { 20: ['plain | awaited | returned'] },
      answer:
        'A plain value settles the promise at once, and `await` takes one microtask. Returning a promise takes two, as in the last lesson, so `return await` is the quicker. It also lets a `try` around it catch a rejection.',
      goal: {
        text: 'Have the callers hear in the order in which they called, and keep `load` in the first function.',
        hint: 'Give all three the same count of microtasks.',
        prints: [['returned', 'awaited', 'plain']],
        keeps: ['of [returned, awaited, plain]', 'way().then(() => console.log(way.name))'],
        edits: [
          ['return load()', 'return await load()'],
          ["return 'data'", "return await 'data'"],
        ],
      },
    },
    {
      file: '20-async-for-each.cjs',
      title: 'An async function in forEach',
      intro:
        'An `await` suspends only the function that it stands in. Here that is the arrow function, and not `main`.',
      outputs: { 20: ['all saved | saved bob | saved alice'] },
      answer:
        '`forEach` drops the promises that its callback returns. Both saves start at once, `main` goes straight on, and the shorter save ends first.',
      goal: {
        text: 'Save the names one after the other, and print `all saved` last.',
        hint: 'In a `for…of` loop, the `await` stands in `main` itself. To save side by side, await `Promise.all` of a `map`.',
        prints: [['saved alice', 'saved bob', 'all saved']],
        keeps: ["['alice', 'bob']", 'await sleep(name.length * 20)'],
        edits: [[/\['alice.*/, "for (const name of ['alice', 'bob']) await save(name);"]],
      },
    },
    {
      file: '21-async-generator.cjs',
      title: "An async generator's turns",
      intro:
        'An async generator awaits each value that it yields, and `for await` awaits each answer of the generator.',
      outputs: { 20: ['1 | a | 2 | 3 | b'] },
      answer:
        'Each letter costs two microtasks, one for the `yield` and one for the loop, so the chain prints two numbers for each letter.',
      goal: {
        text: 'Print both letters before any number.',
        hint: 'Nothing here has to wait. A plain generator and a plain `for…of` take no microtask.',
        prints: [['a', 'b', '1', '2', '3']],
        keeps: ["yield 'a'; yield 'b';", 'of letters()'],
        edits: [
          ['async function* letters', 'function* letters'],
          ['for await', 'for'],
        ],
      },
    },
    {
      file: '22-timer-lists.cjs',
      title: 'Timers of different lists',
      intro: 'Node does not keep all timers in one queue. It keeps a list for each delay.',
      outputs: { 20: ['due at 50 | due at 90 | due at 70'] },
      answer:
        'The first and the last timer both have a delay of 50 ms, so they share a list. Node runs all that are due in one list before it looks at the next, so the timer due at 90 overtakes the one due at 70.',
      goal: {
        text: 'Make them fire in the order of their deadlines, with the loop held up just as long.',
        hint: 'Move the last timer to a list of its own. One millisecond is enough.',
        prints: [['due at 50', 'due at 70', 'due at 90']],
        keeps: ['work(40);', 'work(80);'],
        edits: [["90'), 50", "90'), 51"]],
      },
    },
  ],
  'Finding the line that blocks': [
    {
      file: '23-blocked-server.cjs',
      title: 'A server that blocks',
      intro:
        'A server has one loop for all its clients, so a slow callback holds up every one of them. `loopscope run` watches a real process, and names the line.',
      suspects: [7, 9, 10, 15],
      outputs: { 20: ['welcome, ada: c186f4ec'] },
      answer:
        '`pbkdf2Sync` does all its work on the thread of the loop. That the handler is an async function does not help.',
      goal: {
        text: 'Give the same answer without blocking the loop.',
        hint: '`crypto.pbkdf2` does the same work on the thread pool. `util.promisify` makes it something to await.',
        prints: [['welcome, ada: c186f4ec']],
        keeps: ['createServer(', '3_000_000', "key.toString('hex', 0, 4)"],
        edits: [
          ["consumers');\n", "consumers');\nconst { promisify } = require('node:util');\n"],
          ['crypto.pbkdf2Sync', 'await promisify(crypto.pbkdf2)'],
        ],
      },
    },
    {
      file: '24-slow-handler.cjs',
      title: 'A handler that grew slow',
      intro:
        'Most stalls are plain JavaScript that was quick with little data. For your own server, the command is `loopscope run server.js`.',
      suspects: [8, 9, 10, 15],
      outputs: { 20: ['{"visitors":20000}'] },
      answer:
        '`indexOf` inside `filter` searches the list again for each name, so twice the data takes four times as long. No thread or slice is needed, only less work.',
      goal: {
        text: 'Count the same visitors without blocking the loop.',
        hint: 'A `Set` drops duplicates in one pass.',
        prints: [['{"visitors":20000}']],
        keeps: ['createServer(', 'length: 60_000', 'visit.visitor'],
        edits: [[/names\.filter.*/, '[...new Set(names)];']],
      },
    },
  ],
};

export const lessons = Object.entries(CHAPTERS).flatMap(([chapter, list]) =>
  list.map(({ goal: { edits, ...goal }, ...lesson }) => {
    const source = readFileSync(new URL(lesson.file, import.meta.url), 'utf8').replaceAll('\r\n', '\n');
    const name = lesson.file.replace(/^\d+-/, '');
    const solution = edits.reduce((text, [old, fresh]) => text.replace(old, fresh), source);
    return { ...lesson, id: name.replace(/\..*/, ''), chapter, name, source, goal: { ...goal, solution } };
  }),
);
