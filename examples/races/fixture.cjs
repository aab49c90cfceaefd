// What the three examples share: their hooks, and two purchases made 20 ms apart.
const { mkdtemp, rm, writeFile } = require('node:fs/promises');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const nock = require('nock');
const request = require('supertest');

async function setUp() {
  const folder = await mkdtemp(join(tmpdir(), 'box-office-'));
  const file = join(folder, 'seats.json');
  await writeFile(file, JSON.stringify(['A1', 'A2']));
  nock('https://payments.test')
    .post(/charges/)
    .twice()
    .reply(200, 'paid');
  return { folder, file };
}

async function tearDown({ folder }) {
  nock.cleanAll();
  await rm(folder, { recursive: true });
}

async function buyTwo(app) {
  const buy = async (buyer) => (await request(app).post(`/tickets/${buyer}`).expect(200)).body.seat;
  const seats = await Promise.all([buy('first'), sleep(20).then(() => buy('second'))]);
  return seats.sort();
}

module.exports = { setUp, tearDown, buyTwo };
