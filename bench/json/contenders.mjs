// Each contender gets the whole input in memory and makes the whole result. Peers are fed 64 KiB at a time, as a
// stream would feed them, and are not made to yield, so their times are their best.
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { StringDecoder } from 'node:string_decoder';
import { JSONParser } from '@streamparser/json';
import { JsonStreamStringify } from 'json-stream-stringify';
import { parse as riverParse } from 'jsonriver';
import { parseJson, readRecords, stringifyJson, stringifyJsonStream } from 'loopscope/work';
import { parserStream } from 'stream-json';
import Assembler from 'stream-json/assembler.js';

const CHUNK_BYTES = 64 * 1024;

function* chunksOf(bytes) {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

async function* textChunksOf(bytes) {
  const decoder = new StringDecoder();
  for (const chunk of chunksOf(bytes)) yield decoder.write(chunk);
}

async function count(items) {
  let total = 0;
  for await (const _ of items) total++;
  return total;
}

const parsePeers = {
  '@streamparser/json'({ bytes }) {
    // Its buffered mode suits long strings, and the default suits the rest.
    const parser = new JSONParser(bytes[0] === 0x22 ? { stringBufferSize: CHUNK_BYTES } : {});
    let result;
    parser.onValue = ({ value }) => (result = value);
    for (const chunk of chunksOf(bytes)) parser.write(chunk);
    return result;
  },
  async jsonriver({ bytes }) {
    let result;
    for await (result of riverParse(textChunksOf(bytes)));
    return result;
  },
  async 'stream-json'({ bytes }) {
    const tokens = parserStream({ streamValues: false });
    const assembler = Assembler.connectTo(tokens);
    await pipeline(Readable.from(chunksOf(bytes)), tokens);
    return assembler.current;
  },
};

const stringifyPeers = {
  async 'json-stream-stringify'({ value, space }) {
    let text = '';
    for await (const chunk of new JsonStreamStringify(value, undefined, space, false, CHUNK_BYTES)) text += chunk;
    return text;
  },
};

const fromBytes = ({ bytes }) => JSON.parse(bytes.toString());
const toText = ({ value, space }) => JSON.stringify(value, null, space);

/** `needs` is the form of the input; `gives` the form of a result that can be checked. */
export const operations = {
  parse: {
    needs: 'bytes',
    gives: 'value',
    native: fromBytes,
    ours: ({ bytes }) => parseJson(bytes),
    peers: parsePeers,
  },
  'parse-text': {
    needs: 'text',
    gives: 'value',
    native: ({ text }) => JSON.parse(text),
    ours: ({ text }) => parseJson(text),
  },
  'parse-stream': {
    needs: 'bytes',
    gives: 'value',
    native: fromBytes,
    ours: ({ bytes }) => parseJson(Readable.from(chunksOf(bytes))),
  },
  records: { needs: 'bytes', native: fromBytes, ours: ({ bytes }) => count(readRecords(chunksOf(bytes))) },
  stringify: {
    needs: 'value',
    gives: 'text',
    native: toText,
    ours: ({ value, space }) => stringifyJson(value, null, space),
    peers: stringifyPeers,
  },
  'stringify-stream': {
    needs: 'value',
    native: (input) => Buffer.from(toText(input)),
    ours: ({ value, space }) => count(stringifyJsonStream(value, null, space)),
  },
};
