import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import type { ProcessInfo } from '../messages.ts';
import { pm2ClusterWorker } from './pm2.ts';

const LAUNCHER_PACKAGES =
  'npm|pnpm|yarn|corepack|tsx|nodemon|cross-env|dotenv-cli|concurrently|npm-run-all2?|turbo|ts-node-dev|loopscope';
const LAUNCHER = new RegExp(
  String.raw`/node_modules/(?:${LAUNCHER_PACKAGES})/|/node_modules/pm2/(?:bin/|lib/(?:Daemon|binaries))|/(?:npm-cli|npx-cli|pnpm|yarn(?:-[\d.]+)?)\.[cm]?js$`,
);

export const isLauncherScript = (path: string): boolean => LAUNCHER.test(path.replaceAll('\\', '/'));

export const NODE_FLAGS = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');

export const entryScript = (): string => pm2ClusterWorker()?.pm_exec_path ?? process.argv[1] ?? '';

export function processInfo(): ProcessInfo {
  const entry = entryScript();
  const pm2 = pm2ClusterWorker();
  const cwd = pm2?.pm_cwd ?? process.cwd();
  const errorLog = /^(?:\/dev\/|NULL$|$)/.test(pm2?.pm_err_log_path ?? '') ? undefined : pm2?.pm_err_log_path;
  try {
    const script = realpathSync(entry || '\0');
    return { title: basename(entry), cwd, errorLog, launcher: isLauncherScript(script) };
  } catch {
    // With `node -e`, the first argument is no script and may be a secret.
    return { title: 'node', cwd, errorLog, launcher: false };
  }
}
