const { z } = require('zod');
const Rows = z.array(z.object({ id: z.number(), mail: z.string().email(), tags: z.array(z.string()) }));
const rows = Array.from({ length: 400000 }, (_, id) => ({ id, mail: 'a@example.com', tags: ['a', 'b'] }));
setTimeout(async function intake() {
  console.log('start');
  const parsed = await Rows.parseAsync(rows); // YOURS
  console.log(parsed.length);
}, 300);
