// What the code of a suite may touch, inside a run and between runs.
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { type Allow, refusalsOf, setOuterPolicy } from '../../sim/host/policy.ts';
import { captureSite, framesOf } from '../../sim/host/site.ts';
import type { Allowed } from '../../sim/run/test.ts';
import type { Need } from '../events.ts';
import type { Plan } from '../plan.ts';
import type { SuiteAgent } from './agent.ts';

const SYSTEM_TEMPORARY_FOLDER = tmpdir();
const MAX_REFUSALS_SHOWN = 3;

const ancestorsOf = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];

/** Compilers keep their caches in these, and write to them when a test loads a module. */
const cacheFolders = (root: string): string[] => ancestorsOf(root).map((each) => join(each, 'node_modules'));

function writableFolders({ root, allow }: Plan): true | string[] {
  return allow.writes === true || [root, SYSTEM_TEMPORARY_FOLDER, '/tmp', ...cacheFolders(root), ...allow.writes];
}

export function allowedFor(plan: Plan): Allowed & Required<Allow> {
  const writes = plan.isIsolated ? [plan.temporaryFolder!, ...cacheFolders(plan.root)] : writableFolders(plan);
  return { ...plan.allow, ownServers: true, writes };
}

export function needsOf(error: unknown): Need[] {
  if ((error as { code?: unknown } | undefined)?.code === 'LOOPSCOPE_ESCAPE') return [{ permission: 'escapes' }];
  return (refusalsOf.get(error as object) ?? []).map(({ permission, target }) => ({
    permission: permission === 'ownServers' ? 'connections' : permission,
    target,
  }));
}

/** Without the advice on `allow`, as the report gives flags instead. */
export function refusalText(error: unknown): string | undefined {
  const refused = [...new Set(refusalsOf.get(error as object)?.map(({ what }) => what))];
  if (refused.length === 0) return undefined;
  const more = refused.length > MAX_REFUSALS_SHOWN ? `; and ${refused.length - MAX_REFUSALS_SHOWN} more` : '';
  return `${refused.slice(0, MAX_REFUSALS_SHOWN).join('; ')}${more}.`;
}

/** Runners and compilers start processes of their own while tests load. The project's code may not. */
function isCalledByLibrary(): boolean {
  const [caller] = framesOf(captureSite());
  return !caller || caller.file.includes('node_modules');
}

/** A repeat of the suite also repeats its hooks and the top of each file, which may do no more than a test. */
export function guardRepeat(agent: SuiteAgent): void {
  const { plan } = agent;
  const running = allowedFor(plan);
  const folders = writableFolders(plan);
  const loading = {
    ...running,
    writes: folders === true || [...folders, join(homedir(), '.cache')],
    get childProcesses() {
      return running.childProcesses || isCalledByLibrary();
    },
  };
  setOuterPolicy({
    allow: () => (agent.isUnguarded ? undefined : agent.isRunning ? running : loading),
    report(error) {
      const message = `Its set-up cannot be repeated: ${refusalText(error) ?? error.message}`;
      agent.emit({ type: 'trouble', file: agent.file, message, needs: needsOf(error) });
    },
  });
}

/** Refuses nothing, and notes the tests that start a process on the real loop. */
export function watchChildProcesses(agent: SuiteAgent): void {
  const anything = {
    writes: true,
    connections: true,
    ownServers: true,
    get childProcesses() {
      agent.emit({ type: 'used', need: { permission: 'childProcesses' }, file: agent.file, id: agent.realTest });
      return true;
    },
  };
  setOuterPolicy({ allow: () => (agent.realTest ? anything : undefined), report() {} });
}
