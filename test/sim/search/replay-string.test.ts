import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IO_KINDS } from '../../../src/model/trace.ts';
import { decodeReplay, encodeReplay } from '../../../src/sim/search/replay-string.ts';

const replays = fc.record({
  nodeMajor: fc.nat(40),
  test: fc.nat(2 ** 20),
  seed: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  maxLatencies: fc.oneof(
    fc.record(Object.fromEntries(IO_KINDS.map((kind) => [kind, fc.nat(1000)]))),
    fc.nat(3).map((ms) => Object.fromEntries(IO_KINDS.map((kind) => [kind, ms]))),
  ),
  maxStallMs: fc.nat(1000),
  isBestEffort: fc.boolean(),
  isEndless: fc.boolean(),
  callbacks: fc.nat(),
  marks: fc.array(fc.nat(127), { maxLength: 32 }),
  deviations: fc.array(fc.record({ point: fc.nat(2 ** 21), count: fc.nat(2000) })),
});
const refused = expect.objectContaining({ code: 'LOOPSCOPE_BAD_REPLAY' });

test('a string decodes to what it was made from, even quoted and wrapped', () => {
  const property = fc.property(replays, (replay) => {
    const text = encodeReplay(replay);
    expect(decodeReplay(` '${text.slice(0, 9)}\r\n${text.slice(9)}'\n`)).toEqual(replay);
  });
  fc.assert(property, { seed: 1 });
});

test('a string that is cut short or has a wrong character is refused', () => {
  const property = fc.property(replays, fc.nat(), (replay, pick) => {
    const text = encodeReplay(replay);
    const at = pick % text.length;
    expect(() => decodeReplay(text.slice(0, at))).toThrow(refused);
    expect(() => decodeReplay(text.slice(0, at) + (text[at] === 'x' ? 'y' : 'x') + text.slice(at + 1))).toThrow(
      refused,
    );
  });
  fc.assert(property, { seed: 1 });
});

test('a later format asks for an update', () => {
  expect(() => decodeReplay('ls3.AAAA')).toThrow('Update loopscope');
});
