// A server that logs each body and writes to a SQLite file, or with `rival`, a process that keeps locking that file.
const Database = require('libsql');

const [file, role] = process.argv.slice(2);
const database = new Database(file);
database.exec('pragma busy_timeout = 1000; create table if not exists bookings(seat)');
process.on('disconnect', () => process.exit());

if (role === 'rival') {
  setInterval(() => {
    database.exec('begin immediate');
    setTimeout(() => database.exec('commit'), 700);
  }, 5000);
  process.send({});
} else {
  const express = require('express');
  const insert = database.prepare('insert into bookings values (?)');
  const app = express().use(express.json({ limit: '1mb' }));
  app.post('/bookings', (request, response) => {
    console.log('booking', request.body);
    insert.run(request.body.seat);
    response.sendStatus(201);
  });
  app.get('/occupancy', (_request, response) => {
    let taken = 0;
    for (let seat = 0; seat < 1.5e8; seat++) taken += seat % 7; // PLANTED
    response.json({ taken });
  });
  const server = app.listen(0, '127.0.0.1', () => process.send({ port: server.address().port }));
  process.on('message', () => process.send({ peakMb: process.resourceUsage().maxRSS / 1024 }));
}
