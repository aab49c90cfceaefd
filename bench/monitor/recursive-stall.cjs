// Stalls for argv[2] seconds on ever new stacks, then prints its peak memory in MB.
const cell = new Int32Array(new SharedArrayBuffer(4));
const left = (depth, bits) =>
  depth === 0 ? Atomics.wait(cell, 0, 0, 3) : bits & 1 ? left(depth - 1, bits >> 1) : right(depth - 1, bits >> 1);
const right = (depth, bits) => left(depth, bits) + 1;
const plain = () => Atomics.wait(cell, 0, 0, 3);

setTimeout(() => {
  for (const end = Date.now() + process.argv[2] * 1000; Date.now() < end; ) {
    if (process.argv[3] === 'plain') plain();
    else left(60, (Math.random() * 2 ** 30) | 0);
  }
  setTimeout(() => console.log(process.resourceUsage().maxRSS / 1024), 2000);
}, 300);
