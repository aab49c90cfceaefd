// Does forEach wait for an async callback?
const { setTimeout: sleep } = require('node:timers/promises');

async function save(name) {
  await sleep(name.length * 20);
  console.log('saved', name);
}

async function main() {
  ['alice', 'bob'].forEach(async (name) => await save(name));
  console.log('all saved');
}

main();
