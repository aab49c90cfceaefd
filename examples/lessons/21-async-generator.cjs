// A generator with its values at hand, beside a plain chain.
async function* letters() {
  yield 'a';
  yield 'b';
}

async function main() {
  for await (const letter of letters()) console.log(letter);
}

main();
Promise.resolve()
  .then(() => console.log(1))
  .then(() => console.log(2))
  .then(() => console.log(3));
