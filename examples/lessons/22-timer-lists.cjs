// The loop is held up until all three timers are overdue. In what order do they fire?
function work(ms) {
  const until = performance.now() + ms;
  while (performance.now() < until);
}

setTimeout(() => console.log('due at 50'), 50);
setTimeout(() => console.log('due at 70'), 70);
work(40);
setTimeout(() => console.log('due at 90'), 50);
work(80);
