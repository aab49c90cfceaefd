import { join } from 'node:path';
import { expect } from 'vitest';
import { node } from '../../support.ts';

export const fixture = (name) => join(import.meta.dirname, 'fixtures', `${name}.cjs`);

/** Runs a fixture in a process of its own, which has to end by itself, and gives the JSON that it printed. */
export async function report(name, args = [], { flags = [], ...options } = {}) {
  const { stdout, stderr, status } = await node([...flags, fixture(name), ...args], options);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return JSON.parse(stdout);
}
