import { Blob } from 'node:buffer';
import { takeOver } from '../../host/replace.ts';
import type { NativeMethod } from '../../node/native-types.ts';
import { direct } from '../../node/queues.ts';
import { forReal } from '../../node/real.ts';
import { unsupportedNode } from '../../node/unsupported.ts';
import { submitTrip } from './trips.ts';

type Pull = (this: object, callback: NativeMethod) => unknown;

/** A blob in memory answers a pull at once. One from `fs.openAsBlob` reads its file then, natively and out of sight. */
export function installBlobs(): void {
  const blob = new Blob([]);
  const key = Object.getOwnPropertySymbols(blob).find(({ description }) => description === 'kHandle');
  const handle = key && (Reflect.get(blob, key) as { getReader?(): object });
  if (!handle?.getReader) throw unsupportedNode('a Blob has no native reader');
  const prototype = Object.getPrototypeOf(handle.getReader()) as { pull: Pull };
  takeOver(prototype, 'pull', (loop, [given], reader, pull) => {
    const callback = given as NativeMethod;
    let answer: unknown[] | undefined;
    let onAnswer: ((results: unknown[]) => void) | undefined;
    const status = forReal(() =>
      pull.call(reader as object, (...results) => (onAnswer ? onAnswer(results) : (answer = results))),
    );
    if (answer) {
      onAnswer = (results) => callback(...results);
      callback(...answer);
      return status;
    }
    const read = direct(forReal(() => new Promise<unknown[]>((resolve) => (onAnswer = resolve))));
    submitTrip(loop, { code: 'blob.read', work: () => read, done: (_error, results) => callback(...results) });
    return status;
  });
}
