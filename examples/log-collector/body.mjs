import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Refusal, tooLarge } from './refusal.mjs';

const bodyTooLarge = (maxBytes) => tooLarge(`The body is over ${maxBytes} bytes, as sent or unpacked. Split it.`);

/** The chunks of a request's body, unpacked and counted as they arrive. */
export function chunksOf(request, maxBytes) {
  if (Number(request.headers['content-length']) > maxBytes) throw bodyTooLarge(maxBytes);
  // The request has to outlive a refusal, or the client would get a reset in place of the answer.
  const received = { bytes: 0 };
  const chunks = counted(request.iterator({ destroyOnReturn: false }), maxBytes, received);
  const encoding = request.headers['content-encoding']?.toLowerCase() || 'identity';
  if (encoding === 'identity') return chunks;
  if (encoding === 'gzip' || encoding === 'x-gzip') return counted(gunzipped(chunks, received), maxBytes);
  throw new Refusal(415, 'UNSUPPORTED_ENCODING', 'Send the body as it is, or with Content-Encoding: gzip.');
}

async function* counted(chunks, maxBytes, count = { bytes: 0 }) {
  for await (const chunk of chunks) {
    count.bytes += chunk.length;
    if (count.bytes > maxBytes) throw bodyTooLarge(maxBytes);
    yield chunk;
  }
}

async function* gunzipped(chunks, received) {
  const gunzip = createGunzip({ chunkSize: 64 * 1024 });
  try {
    // The pipeline's error also reaches whoever reads its last stream.
    yield* pipeline(chunks, gunzip, () => {});
  } catch (error) {
    throw String(error.code).startsWith('Z_') ? invalidGzip(error.message) : error;
  }
  // zlib stops at a zero byte after a member, and would drop the records behind it without an error.
  if (gunzip.bytesWritten < received.bytes) throw invalidGzip('bytes after its end');
}

const invalidGzip = (why) => new Refusal(400, 'INVALID_GZIP', `The body is not valid gzip (${why}). Pack it again.`);

/** Decodes strictly: storing U+FFFD in place of bytes in another encoding would lose them without a word. */
export async function* textOf(chunks, memory) {
  const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
  let position = 0;
  let isBlank = true;
  function decode(chunk) {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      const message = `The body is not UTF-8 at or after position ${position}. Convert it, or set Content-Encoding.`;
      throw new Refusal(400, 'INVALID_UTF8', message, { position });
    }
  }
  for await (const chunk of chunks) {
    memory.take(chunk.length);
    const text = decode(chunk);
    position += text.length;
    isBlank &&= text.trim() === '';
    yield text;
  }
  yield decode();
  if (isBlank) throw new Refusal(400, 'INVALID_JSON', 'The body is empty. Send JSON or NDJSON.', { position });
}
