// A service that sells the seats listed in a file. Without `takesTurns`, two buyers can get the same one.
const { readFile, rename, writeFile } = require('node:fs/promises');
const { randomUUID } = require('node:crypto');
const express = require('express');

function boxOffice(file, { takesTurns }) {
  async function sell(buyer) {
    const payment = await fetch(`https://payments.test/charges/${buyer}`, { method: 'POST' });
    if (!payment.ok) throw new Error('the payment was declined');
    await payment.text();
    const [seat, ...rest] = JSON.parse(await readFile(file, 'utf8'));
    const draft = `${file}.${randomUUID()}`;
    await writeFile(draft, JSON.stringify(rest));
    await rename(draft, file);
    return seat;
  }

  let queue = Promise.resolve();
  return express().post('/tickets/:buyer', async (request, response) => {
    const sale = takesTurns ? queue.then(() => sell(request.params.buyer)) : sell(request.params.buyer);
    queue = sale.catch(() => {});
    response.json({ seat: await sale });
  });
}

module.exports = { boxOffice };
