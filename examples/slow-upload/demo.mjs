// `npm start` runs this under `loopscope run`: a server, one large upload, and the end.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { server } from './server.mjs';

await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
// Without NODE_OPTIONS the client goes unwatched, as it would on another machine.
const env = { ...process.env, NODE_OPTIONS: '' };
await once(spawn(process.execPath, [join(import.meta.dirname, 'upload.mjs'), url], { env, stdio: 'inherit' }), 'exit');
server.close();
