import { join } from 'node:path';
import { listenersOf } from '../../src/attach/event-loops.ts';
import { project, readRecording, until } from '../monitor/support.ts';
import { loopscope, scratchDir, startNode } from '../support.ts';

export const isLinux = process.platform === 'linux';

/** Says that the program is ready at once, even if its loop never turns again. */
export const READY = `process.getBuiltinModule('fs').writeSync(1, 'ready\\n');`;

/** Starts a program without loopscope. It never takes port 9229, which may be another process's. */
export async function target(files, { flags = [], port = '0', ...options } = {}) {
  const all = typeof files === 'string' ? { 'app.cjs': files } : files;
  const dir = project(all);
  const entry = Object.keys(all)[0];
  const started = startNode([`--inspect-port=${port}`, ...flags, entry], { cwd: dir, ...options });
  await until(() => started.output.stdout.includes('ready'));
  return { ...started, dir, pid: started.child.pid, file: join(dir, entry) };
}

export const portsOf = (pid) => listenersOf(pid).map(({ local }) => local.port);

/** `findings` are longest first, without the pauses of a loaded machine. */
export async function attach(pid, args = ['--duration', '60']) {
  const file = join(scratchDir(), 'recording.ndjson');
  const result = await loopscope(['attach', '--yes', '--json', file, ...args, String(pid)]);
  const recording = readRecording(file);
  const findings = recording.findings
    .filter(({ kind }) => kind !== 'paused')
    .sort((a, b) => b.durationMs - a.durationMs);
  return { ...result, recording, findings };
}
