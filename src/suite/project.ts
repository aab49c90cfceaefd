// The files that `loopscope test` reads: the project's configuration, and a baseline.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as v from 'valibot';
import { LoopscopeError, messageOf } from '../model/errors.ts';

const Allow = v.strictObject({
  connections: v.optional(v.union([v.boolean(), v.array(v.union([v.string(), v.number()]))])),
  childProcesses: v.optional(v.boolean()),
  escapes: v.optional(v.boolean()),
  writes: v.optional(v.union([v.boolean(), v.array(v.string())])),
});
const Manifest = v.object({
  loopscope: v.optional(v.object({ test: v.optional(v.strictObject({ allow: v.optional(Allow) })) })),
});
const Report = v.object({ tests: v.array(v.object({ name: v.string(), file: v.string(), outcome: v.string() })) });

function read<Schema extends v.GenericSchema>(
  file: string,
  schema: Schema,
  code: `LOOPSCOPE_${string}`,
  step: string,
): v.InferOutput<Schema> {
  try {
    return v.parse(schema, JSON.parse(new TextDecoder().decode(readFileSync(file))));
  } catch (cause) {
    const path = v.isValiError(cause) && v.getDotPath(cause.issues[0]);
    throw new LoopscopeError(code, `Cannot use ${file}${path ? `, at ${path}` : ''}: ${messageOf(cause)}. ${step}`, {
      cause,
    });
  }
}

/** The nearest folder with a package.json, or else `start`. A stray one does not make the home folder a project. */
export function projectFolder(start: string, folder = start): string {
  if (folder === homedir() || dirname(folder) === folder) return start;
  return existsSync(join(folder, 'package.json')) ? folder : projectFolder(start, dirname(folder));
}

export function configuredAllow(root: string): v.InferOutput<typeof Allow> {
  const file = join(root, 'package.json');
  const step = 'Write it as "loopscope": { "test": { "allow": { "connections": ["localhost:5432"] } } }.';
  return (existsSync(file) && read(file, Manifest, 'LOOPSCOPE_BAD_CONFIG', step).loopscope?.test?.allow) || {};
}

/** Tells whether a test had a race in an earlier report. */
export function knownRaces(file: string | undefined): (test: { file: string; name: string }) => boolean {
  const step = 'Give --baseline a file that loopscope test --json wrote.';
  const tests = file === undefined ? [] : read(file, Report, 'LOOPSCOPE_BAD_BASELINE', step).tests;
  const races = tests.filter(({ outcome }) => outcome === 'race');
  return (test) => races.some((race) => race.file === test.file && race.name === test.name);
}
