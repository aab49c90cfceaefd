// Nothing here needs the event loop. The trace never leaves iteration 0.
async function main() {
  console.log('first half');
  await new Promise((resolve) => process.nextTick(resolve));
  console.log('second half');
}

main();
process.on('exit', () => console.log('exit'));
console.log('end of file');
