// Nothing is imported here: this has to run on any runtime that is given NODE_OPTIONS.

/** Why the monitor cannot run in this process, if it cannot. */
export function unsupportedRuntime(): string | null {
  const { bun, deno, node } = process.versions;
  const runtime = bun ? 'Bun' : deno ? 'Deno' : typeof process.getBuiltinModule === 'function' ? null : `Node ${node}`;
  return runtime && `The monitor cannot run on ${runtime}. Use Node 20.19, or 22.3 or later.`;
}

/** Loads a preload's code only where it can run. Elsewhere it says so in one line, and the host runs unwatched. */
export function onSupportedNode(load: () => void): void {
  const problem = unsupportedRuntime();
  if (problem === null) load();
  else console.error(`loopscope: ${problem} [LOOPSCOPE_UNSUPPORTED_RUNTIME]`);
}
