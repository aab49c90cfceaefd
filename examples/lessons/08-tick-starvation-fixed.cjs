// The same job, cut into 5,000 slices with setImmediate. Does the heartbeat get in between?
let left = 5000;

function slice() {
  if (--left > 0) setImmediate(slice);
  else console.log('job done');
}

setImmediate(() => console.log(`heartbeat with ${left} slices left`));
slice();
