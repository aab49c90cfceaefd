// At the top level, which comes first?
setImmediate(() => console.log('immediate'));
setTimeout(() => console.log('timeout'), 0);
