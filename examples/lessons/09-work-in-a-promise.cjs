// Does `async` move 50 ms of work out of the way of a 5 ms timer?
async function resize() {
  const until = performance.now() + 50;
  while (performance.now() < until);
  console.log('resized');
}

setTimeout(() => console.log('timer'), 5);
resize().then(() => console.log('then'));
console.log('asked for a resize');
