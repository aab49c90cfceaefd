const MIB = 1024 * 1024;

function wholeNumber(env, name, byDefault, { min = 1, max = Number.MAX_SAFE_INTEGER } = {}) {
  const value = env[name]?.trim() ? Number(env[name]) : byDefault;
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new Error(`${name} is ${JSON.stringify(env[name])}. Set it to a whole number from ${min} to ${max}.`);
}

export const readConfig = (env) => ({
  port: wholeNumber(env, 'PORT', 3000, { min: 0, max: 65535 }),
  host: env.HOST || '127.0.0.1',
  dataDir: env.DATA_DIR || 'data',
  maxBodyBytes: wholeNumber(env, 'MAX_BODY_BYTES', 64 * MIB),
  maxRecordChars: wholeNumber(env, 'MAX_RECORD_CHARS', 32 * MIB),
  maxQueueBytes: wholeNumber(env, 'MAX_QUEUE_BYTES', 128 * MIB),
  maxHeavyRecords: wholeNumber(env, 'MAX_HEAVY_RECORDS', 128),
  segmentBytes: wholeNumber(env, 'SEGMENT_BYTES', 256 * MIB),
  drainMs: wholeNumber(env, 'DRAIN_MS', 25_000, { max: 2 ** 31 - 1 }),
});
