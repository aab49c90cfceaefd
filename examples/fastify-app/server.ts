// loopscope run -- npx tsx examples/fastify-app/server.ts
import { hashSync } from 'bcryptjs';
import Fastify from 'fastify';
import { load } from 'js-yaml';
import { marked } from 'marked';

type Text = { Body: string };
interface Size {
  length: number;
}

const app = Fastify({ bodyLimit: 20_000_000 });

function render(markdown: string): Size {
  const trimmed = markdown.trim();
  const html = marked.parse(trimmed, { async: false });
  return { length: html.length };
}

app.get('/health', async () => 'ok');

app.post<Text>('/login', async (request): Promise<Size> => {
  const password = request.body.trim();
  const hash = hashSync(password, 11);
  return { length: hash.length };
});

app.post<Text>('/notes/:note/preview', async (request) => render(request.body));

app.post<Text>('/config', async (request) => {
  const config = load(request.body) as Record<string, unknown>;
  return { services: Object.keys(config).length };
});

const address = await app.listen({ port: Number(process.env.PORT ?? 3000), host: '127.0.0.1' });
console.log(`port ${new URL(address).port}`);
