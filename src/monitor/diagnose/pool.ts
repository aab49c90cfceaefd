import type { Place, PoolDetail } from '../../model/finding.ts';
import { packageOf, plural } from '../../model/format.ts';
import { nodeModuleOf } from '../../source/frames.ts';
import type { WrittenCall } from '../../source/outline.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { CallSite, Interval, PoolJob } from '../messages.ts';
import { askerOf } from './asker.ts';
import { nodeBuiltIn } from './built-ins.ts';
import { blank, type Diagnosis, groupsOf, overlapMs } from './diagnosis.ts';

export const DEFAULT_POOL_THREADS = 4;
const BUSY_SHARE = 0.7;

export type PoolEvidence = {
  /** Null where jobs were not being watched when the wait began. */
  jobs: PoolJob[] | null;
  threads: number | null;
  cores: number;
  cpuMs: number;
  scripts: Scripts;
};

const isWritten = ({ frame }: CallSite) => frame.url !== '' && !frame.url.startsWith('node:');

/**
 * Node says when a job was submitted and when it ended, not when it began. The pool takes jobs in order, so playing
 * them through its threads tells a job that held one from a job that only waited.
 */
function threadTimes(jobs: PoolJob[], threads: number, wait: Interval): Map<PoolJob, number> {
  const freeAt = Array.from({ length: threads }, () => Number.NEGATIVE_INFINITY);
  const times = new Map<PoolJob, number>();
  for (const job of jobs.toSorted((a, b) => a.submittedAt - b.submittedAt)) {
    const thread = freeAt.indexOf(Math.min(...freeAt));
    const from = Math.max(job.submittedAt, freeAt[thread] as number);
    const to = Math.max(from, job.doneAt ?? wait.to);
    freeAt[thread] = to;
    times.set(job, overlapMs({ from, to }, wait));
  }
  return times;
}

/** Explains why the watchdog's own tiny job had to wait. `job` is one of the culprit's. */
export function diagnosePool(
  wait: Interval,
  { jobs, threads, cores, cpuMs, scripts }: PoolEvidence,
): { diagnosis: Diagnosis; job?: PoolJob } {
  const waitMs = wait.to - wait.from;
  const size = threads ?? DEFAULT_POOL_THREADS;
  const times = threadTimes(jobs ?? [], size, wait);
  const heldMs = (group: PoolJob[]) => group.reduce((total, job) => total + (times.get(job) ?? 0), 0);
  const siteOf = ({ stack }: PoolJob) =>
    stack
      .filter(isWritten)
      .slice(0, 1)
      .map(({ frame, line, column }) => `${frame.url}:${line}:${column}`)[0];
  const [group = []] = groupsOf(jobs?.filter(siteOf) ?? [], siteOf).sort((a, b) => heldMs(b) - heldMs(a));
  const [job] = heldMs(jobs ?? []) >= (waitMs * size) / 2 && heldMs(group) > 0 ? group : [];

  const inNode = job?.stack.slice(0, job.stack.findIndex(isWritten));
  // `promisify` stands between the line and what it calls.
  const entry = inNode?.findLast(({ frame }) => frame.url !== '' && nodeModuleOf(frame) !== 'util')?.frame;
  const computes = entry && /^(?:crypto|zlib)$/.test(nodeModuleOf(entry));
  const waitsOnIo = entry && /^(?:fs|dns)$/.test(nodeModuleOf(entry));
  const coresAreFull = cpuMs >= waitMs * cores * BUSY_SHARE;
  const moreThreadsWouldHelp = computes ? cores > size : waitsOnIo || !coresAreFull ? true : cores > size && null;
  const pool = { threads, cores, jobs: job ? group.length : null, moreThreadsWouldHelp };
  const diagnosis: Diagnosis = {
    ...blank(wait, waitMs),
    kind: 'pool',
    activity: 'pool',
    pool,
    rule: 'pool',
    advice: adviceOn(pool),
  };
  if (!job) {
    const note = jobs
      ? 'The jobs that filled the pool were not seen being submitted.'
      : 'Jobs are watched for a minute from now, so a repeat will name its line.';
    return { diagnosis: { ...diagnosis, note } };
  }

  const sites = job.stack
    .filter(({ frame }) => frame.url !== '' && !frame.url.endsWith('async_hooks'))
    .map((site) => {
      const { file, line, text } = scripts.original(site.frame.url, site.line, site.column);
      const place: Place = { file, line, function: site.frame.name || '(anonymous)' };
      return { place, text, written: isWritten(site) };
    });
  const culprit = sites.find(({ written }) => written);
  const own = sites.find(({ written, place }) => written && !packageOf(place.file));
  const caller = own === culprit ? undefined : own;
  const asker = askerOf(job.stack, scripts);
  return {
    job,
    diagnosis: {
      ...diagnosis,
      culprit: culprit?.place ?? null,
      caller: caller?.place ?? null,
      ...(asker?.call && caller && { call: asker.call }),
      ...(asker?.package && { package: asker.package }),
      native: (entry && nodeBuiltIn(entry, zlibCallIn(culprit?.text?.wordsOn(culprit.place.line)))?.native) ?? null,
      stack: sites.map(({ place }) => place),
      share: Math.round((heldMs(group) / heldMs(jobs ?? [])) * 100) / 100,
      excerpts: [culprit, caller].flatMap((site) => site?.text?.excerpt(site.place) ?? []),
      ...(group.every(({ request }) => request?.route === job.request?.route) && job.request),
    },
  };
}

function adviceOn({ threads, cores, moreThreadsWouldHelp }: PoolDetail): string {
  if (moreThreadsWouldHelp)
    return `Start Node with a larger UV_THREADPOOL_SIZE (now ${threads ?? 'unknown'}), or limit how many of these jobs run at once.`;
  const limit = 'Limit how many of these jobs run at once, to leave a thread free for files and name lookups.';
  return moreThreadsWouldHelp === null
    ? `${limit} A larger UV_THREADPOOL_SIZE helps only if they wait on I/O or cores are spare.`
    : `${limit} A larger UV_THREADPOOL_SIZE would not finish them sooner: they compute, on ${plural(cores, 'core')}.`;
}

/** zlib's functions share one name in a stack, so only the source tells them apart. */
function zlibCallIn(words: string[] = []): WrittenCall | undefined {
  const name = words.find((word) => /^(?:gzip|gunzip|unzip|(?:de|in)flate(?:Raw)?|(?:brotli|zstd)\w+)$/.test(word));
  return name ? { name, path: [name], line: 0, endLine: 0 } : undefined;
}
