// A small shop with four ways to hold up its own event loop. demo.mjs puts it under load.
import { pbkdf2 } from 'node:crypto';
import { promisify } from 'node:util';
import bcrypt from 'bcryptjs';
import express from 'express';
import { marked } from 'marked';

const manual = '## Care\n\nWash *cold*, dry **flat**, see [the label](/label).\n\n- one\n- two\n\n'.repeat(2500);
const deriveKey = promisify(pbkdf2);

export const app = express();

app.post('/orders/import', express.text({ type: '*/*', limit: '50mb' }), function importOrders(request, response) {
  const orders = JSON.parse(request.body);
  response.json({ imported: orders.length });
});

app.post('/signup', function signUp(_request, response) {
  const hash = bcrypt.hashSync('correct horse', 10);
  response.json({ created: hash.length > 0 });
});

app.get('/products/:id/manual', function renderManual(_request, response) {
  const html = marked.parse(manual);
  response.send(html);
});

app.post('/vouchers', async function issueVouchers(_request, response) {
  const keys = Array.from({ length: 12 }, (_, index) => deriveKey('voucher', `${index}`, 120_000, 16, 'sha512'));
  response.json({ issued: (await Promise.all(keys)).length });
});
