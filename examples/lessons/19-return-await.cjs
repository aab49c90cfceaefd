// Three ways to hand back a result. Which caller hears first?
const load = async () => 'data';

async function returned() {
  return load();
}
async function awaited() {
  return await load();
}
async function plain() {
  return 'data';
}

for (const way of [returned, awaited, plain]) {
  way().then(() => console.log(way.name));
}
