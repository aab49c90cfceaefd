import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { JsonSyntaxError, readRawRecords } from 'loopscope/work';
import { Piscina } from 'piscina';
import { Batch, onOneLine } from './batch.mjs';
import { chunksOf, textOf } from './body.mjs';
import { Journal } from './journal.mjs';
import { Quota } from './quota.mjs';
import { Refusal, tooLarge } from './refusal.mjs';

/** A body this small parses in well under a millisecond. */
const SMALL_BYTES = 16 * 1024;

const isRecord = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const isHeavy = (record) => record.type === 'heavy';

/** Takes uploads from the socket to the disk. */
export class Intake {
  #config;
  #journal;
  #memory;
  #heavyQueue;
  #pool;

  constructor(config) {
    this.#config = config;
    this.#journal = new Journal(config.dataDir, config.segmentBytes);
    this.#memory = new Quota(config.maxQueueBytes, 'bytes of memory');
    this.#heavyQueue = new Quota(config.maxHeavyRecords, 'places in the queue of heavy records');
    this.#pool = new Piscina({
      filename: new URL('analyze.mjs', import.meta.url).href,
      name: 'analyze',
      minThreads: 1,
      maxThreads: availableParallelism(),
      idleTimeout: 60_000,
      maxQueue: config.maxHeavyRecords,
    });
  }

  /** Resolves once all of a request's records are durable. If it rejects, none is stored. */
  async receive(request, response) {
    const { maxBodyBytes, maxRecordChars } = this.#config;
    const { 'content-length': length, 'content-encoding': encoding } = request.headers;
    const isSmall = !encoding && Number(length) <= Math.min(SMALL_BYTES, maxBodyBytes, maxRecordChars);
    const memory = this.#memory.share();
    try {
      if (!isSmall) return await this.#storeRecords(chunksOf(request, maxBodyBytes), response, memory);
      const body = await wholeBody(request);
      const text = body.toString();
      // Most requests are one light record. For them the streaming path would cost more than all the rest.
      if (!isOneLightRecord(text)) return await this.#storeRecords([body], response, memory);
      memory.take(body.length);
      await this.#journal.append(`${onOneLine(text).trim()}\n`);
    } finally {
      memory.release();
    }
  }

  async close() {
    await Promise.all([this.#journal.close(), this.#pool.destroy()]);
  }

  async #storeRecords(chunks, response, memory) {
    const { dataDir, maxRecordChars } = this.#config;
    const records = readRawRecords(textOf(chunks, memory), { maxRecordChars });
    const batch = new Batch(dataDir, this.#journal);
    const places = this.#heavyQueue.share();
    const heavy = [];
    let heavyChars = 0;
    try {
      for await (const { text, parts, value, position } of records) {
        if (!isRecord(value)) throw notARecord(position);
        if (isHeavy(value)) {
          places.take(1);
          heavy.push(text);
          heavyChars += text.length;
        }
        if (batch.tryAdd(text)) continue;
        await batch.spill(parts);
        memory.release(heavyChars);
      }
      if (heavy.length > 0 && !response.destroyed) await this.#analyze(heavy, response);
      if (response.destroyed) throw new Error('The client has gone.');
      await batch.commit();
    } catch (error) {
      throw refusalFor(error, maxRecordChars);
    } finally {
      places.release();
      await batch.close();
    }
  }

  async #analyze(texts, response) {
    const controller = new AbortController();
    const { signal } = controller;
    setMaxListeners(0, signal);
    response.once('close', () => controller.abort());
    await Promise.all(texts.map((text) => this.#pool.run(text, { signal })));
  }
}

function wholeBody(request) {
  return new Promise((resolve, reject) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    request.on('error', reject);
  });
}

function isOneLightRecord(text) {
  // U+FFFD may stand for invalid bytes, which the streaming path tells apart.
  if (text[0] !== '{' || text.includes('\ufffd') || text.includes('}\n{')) return false;
  try {
    return !isHeavy(JSON.parse(text));
  } catch {
    return false;
  }
}

const notARecord = (position) =>
  new Refusal(400, 'NOT_AN_OBJECT', `The record at position ${position} is no object. Wrap it in one.`, { position });

function refusalFor(error, maxRecordChars) {
  if (error instanceof JsonSyntaxError) {
    return new Refusal(400, 'INVALID_JSON', error.message, { position: error.position, line: error.line });
  }
  if (error.code === 'LOOPSCOPE_JSON_TOO_LARGE')
    return tooLarge(`A record is over ${maxRecordChars} characters. Split it.`);
  if (error.code === 'LOOPSCOPE_JSON_TOO_DEEP') return tooLarge('A record is nested too deeply. Flatten it.');
  return error;
}
