// Sends a 30 MB upload and a heavy record to the collector on PORT, and says how long /health had to wait.
import { send, worstHealthMs } from './client.mjs';

const url = `http://127.0.0.1:${process.env.PORT ?? 3000}`;
const records = Array.from({ length: 225_000 }, (_, id) => ({
  id,
  level: 'info',
  message: `request ${id} served from cache`,
  user: { id: `u${id}`, admin: false },
  tags: ['api', 'cache'],
}));
const uploads = { 'a 30 MB upload': Buffer.from(JSON.stringify(records)), 'a heavy record': '{"type":"heavy"}' };

try {
  await send(`${url}/health`);
  for (const [name, body] of Object.entries(uploads)) {
    console.log(`During ${name}, /health took up to ${Math.round(await worstHealthMs(url, [body]))} ms`);
  }
} catch (error) {
  console.error(`${error.message}. Start a collector first, with the same PORT.`);
  process.exitCode = 1;
}
