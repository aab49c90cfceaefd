type Pm2Process = { exec_mode?: string; pm_exec_path?: string; pm_cwd?: string; pm_err_log_path?: string } & {
  env?: Record<string, unknown>;
} & Record<string, unknown>;

/**
 * In cluster mode, PM2 starts a script of its own, with the daemon's environment and stderr. That script sets up the
 * application's from this one variable, but only after any preload has run.
 */
export function pm2ClusterWorker(): Pm2Process | null {
  if (!process.env.pm2_env || !process.argv[1]?.endsWith('ProcessContainer.js')) return null;
  try {
    return JSON.parse(process.env.pm2_env) as Pm2Process;
  } catch {
    return null;
  }
}

/** A variable as the application will see it. */
export function environmentValue(name: string): string | undefined {
  const value = pm2ClusterWorker()?.[name] ?? process.env[name];
  return ['string', 'number', 'boolean'].includes(typeof value) ? `${value as string}`.trim() : undefined;
}
