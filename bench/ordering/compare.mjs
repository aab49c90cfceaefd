// Runs a script on real Node, and under `explain`.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../support.mjs';

/** Resolves whatever the exit code. */
export const node = (args, env = {}, timeout = 0) =>
  new Promise((resolve) =>
    execFile(
      process.execPath,
      args,
      { env: { ...process.env, ...env }, maxBuffer: 1 << 28, timeout },
      (error, stdout, stderr) => resolve({ stdout, stderr, exitCode: error?.code ?? 0 }),
    ),
  );

export async function explain(file, ...options) {
  const { stdout } = await node([join(root, 'dist/cli.cjs'), 'explain', '--json', ...options, file]);
  const result = JSON.parse(stdout);
  return { ...result, outputs: new Set(result.orders.map((order) => order.stdout.join('\n'))) };
}
