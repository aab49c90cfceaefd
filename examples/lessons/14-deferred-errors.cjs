// Two ways to reject bad input. Only one lets the caller finish setting up first.
const hasty = (name, done) => done(new Error(`${name} is not a number`));
const patient = (name, done) => process.nextTick(done, new Error(`${name} is not a number`));

for (const parse of [hasty, patient]) {
  let request = 'nothing';
  parse('x', () => console.log(`${parse.name} callback sees ${request}`));
  request = 'the request';
}
