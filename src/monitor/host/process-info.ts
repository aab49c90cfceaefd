import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import type { ProcessInfo } from '../messages.ts';

const LAUNCHER_PACKAGES =
  'npm|pnpm|yarn|corepack|tsx|nodemon|cross-env|dotenv-cli|concurrently|npm-run-all2?|turbo|ts-node-dev|loopscope';
const LAUNCHER = new RegExp(
  String.raw`/node_modules/(?:${LAUNCHER_PACKAGES})/|/node_modules/pm2/(?:bin/|lib/(?:Daemon|binaries))|/(?:npm-cli|npx-cli|pnpm|yarn(?:-[\d.]+)?)\.[cm]?js$`,
);

export const isLauncherScript = (path: string): boolean => LAUNCHER.test(path.replaceAll('\\', '/'));

export function processInfo(): ProcessInfo {
  const entry = process.argv[1] ?? '';
  try {
    const script = realpathSync(entry || '\0');
    return { title: basename(entry), cwd: process.cwd(), launcher: isLauncherScript(script) };
  } catch {
    // With `node -e`, the first argument is no script and may be a secret.
    return { title: 'node', cwd: process.cwd(), launcher: false };
  }
}
