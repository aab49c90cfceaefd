// Neither unreferenced timer keeps the process alive. Does either fire?
setTimeout(() => console.log('early flush'), 20).unref();
setTimeout(() => console.log('late flush'), 200).unref();
setTimeout(() => console.log('work'), 50);
process.on('exit', () => console.log('exit'));
