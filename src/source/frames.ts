import { packageOf } from '../model/format.ts';

/** A function as V8 names it: where it starts in the code that ran, with lines from 1 and columns from 0. */
export type Frame = { url: string; name: string; line: number; column: number };

export type Ownership = 'application' | 'dependency' | 'node' | 'native';

/** The machinery that a frame is part of, where diagnosis treats it specially. */
export type Role = 'loader' | 'regexp' | 'wasm' | 'task-queue' | 'source-map' | 'stream-flow';

/** V8 names a compiled pattern's frame with this, followed by the pattern. */
export const REGEXP_PREFIX = 'RegExp: ';

const ROLES: [Role, (frame: Frame) => boolean][] = [
  ['loader', ({ url }) => /^node:internal\/(?:modules\/|process\/esm_loader|bootstrap\/realm)/.test(url)],
  ['regexp', ({ url, name }) => url === '' && name.startsWith(REGEXP_PREFIX)],
  ['wasm', ({ url, name }) => url.startsWith('wasm:') || (url === '' && /wasm/i.test(name))],
  ['task-queue', ({ url, name }) => /^node:.*(?:task_queues|fixed_queue)$/.test(url) || name === 'runMicrotasks'],
  [
    'source-map',
    ({ url }) => /^node:internal\/source_map\/|\/node_modules\/(?:@cspotcode\/)?source-map-support\//.test(url),
  ],
  ['stream-flow', ({ url, name }) => name === 'flow' && /readable(?:\.js)?$/.test(url)],
];

export const roleOf = (frame: Frame): Role | null => ROLES.find(([, matches]) => matches(frame))?.[0] ?? null;

/** `node:internal/crypto/pbkdf2` belongs to `crypto`. */
export const nodeModuleOf = ({ url }: Frame): string =>
  /^node:(?:internal\/)?_?([a-z0-9]+(?:_process)?)/.exec(url)?.[1] ?? '';

export const isTopLevel = (frame: Frame): boolean => frame.name === '' && frame.line <= 1 && frame.column <= 0;

export function ownershipOf(file: string): Ownership {
  // Code with no file of its own, as from `eval`, is the doing of the line that ran it.
  if (/^(?:$|wasm:|evalmachine\.)/.test(file)) return 'native';
  if (file.startsWith('node:')) return 'node';
  return packageOf(file) ? 'dependency' : 'application';
}
