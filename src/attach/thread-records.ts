import type { Finding } from '../model/finding.ts';
import type { Window } from '../model/recording.ts';
import { busiestLines } from '../monitor/diagnose/busiest.ts';
import { locate } from '../monitor/diagnose/culprit.ts';
import { overlapMs } from '../monitor/diagnose/diagnosis.ts';
import { CauseHistory } from '../monitor/diagnose/history.ts';
import { importProfile, type Sample } from '../monitor/diagnose/profile.ts';
import { diagnoseStall } from '../monitor/diagnose/stall.ts';
import { isParked, runsTasks } from '../monitor/diagnose/task-worker.ts';
import type { Interval, Stall } from '../monitor/messages.ts';
import { toFinding } from '../monitor/output/records.ts';
import { SPARSE_MS } from '../monitor/sampling.ts';
import { WindowCollector } from '../monitor/watchdog/windows.ts';
import type { Scripts } from '../source/scripts.ts';
import type { AgentBeat } from './agent.ts';
import { StackSamples, withHiddenFunctions } from './stack-samples.ts';
import { BEAT_MS, SAMPLING_MS, type ThreadEvidence } from './thread-watch.ts';

const WINDOW_MS = 1000;

/** The time between two beats. The last one of a watch may not have ended. */
type Gap = Interval & { lateMs: number; ms: number; cpuMs: number; ongoing: boolean };

function gapsOf({ beats, from, to }: ThreadEvidence): Gap[] {
  return [...beats, undefined].map((beat, index) => {
    const before = beats[index - 1];
    // `to` is by this process's clock, which can be a little behind the target's.
    const gap = { from: before?.[0] ?? from, to: beat?.[0] ?? Math.max(to, before?.[0] ?? from) };
    const lengthMs = gap.to - gap.from;
    const lateMs = Math.max(0, lengthMs - BEAT_MS);
    const between = (field: 1 | 2) => (beat && before ? beat[field] - before[field] : undefined);
    // The stall began when the loop last stopped waiting.
    const ms = Math.max(lateMs, lengthMs - (between(1) ?? (before ? BEAT_MS : 0)));
    return { ...gap, lateMs, ms, cpuMs: between(2) ?? lengthMs, ongoing: !beat };
  });
}

/** The items of each interval. Both lists are in time order. */
function sortInto<Item extends { at: number }>(intervals: Interval[], items: Item[]): Item[][] {
  let next = 0;
  return intervals.map(({ from, to }) => {
    while ((items[next]?.at ?? Number.POSITIVE_INFINITY) < from) next++;
    const first = next;
    while ((items[next]?.at ?? Number.POSITIVE_INFINITY) < to) next++;
    return items.slice(first, next);
  });
}

/** Code that was evaluated has no file, so only the agent's own function names could tell it apart. */
export const samplesOf = ({ profile }: ThreadEvidence): Sample[] =>
  profile ? importProfile(profile, 0, ({ url, name }) => url === '' && name === 'beat').samples : [];

/** One thread's findings and windows, by the same rules as the monitor's. They still carry this process's pid. */
export function threadRecords(
  evidence: ThreadEvidence,
  allSamples: Sample[],
  thresholdMs: number,
  scripts: Scripts,
): { findings: Finding[]; windows: Window[] } {
  const { threadId } = evidence;
  const gaps = gapsOf(evidence);
  const late = gaps.filter(({ ms }) => ms >= thresholdMs);
  const spans = late.map(({ to, ms }) => ({ from: to - ms, to }));
  const [samples, stacks] = [sortInto(spans, allSamples), sortInto(spans, evidence.stacks)];
  const history = new CauseHistory();
  const stackSamples = new StackSamples();
  late.forEach((_, index) => stackSamples.learn(stacks[index] ?? [], samples[index] ?? []));

  const diagnosed = late.flatMap((gap, index) => {
    const { from, to, ms, ongoing } = gap;
    const stall: Stall = {
      from,
      to,
      ms,
      beforeLoop: false,
      entryLoading: false,
      followed: null,
      inFlight: [],
      expected: [],
    };
    const [before, after] = [from, to].map((at) => evidence.threadTimes.get(at));
    if (before && after)
      stall.threadTime = { cpuMs: after.cpuMs - before.cpuMs, runQueueMs: after.runQueueMs - before.runQueueMs };
    const repaired = stackSamples.repair(stacks[index] ?? [], samples[index] ?? []);
    const diagnoses = diagnoseStall(stall, {
      samples:
        repaired.length > 0 || evidence.profile
          ? repaired
          : 'the thread was inside a native call, or could not be sampled',
      // Without a profile, the rules work as they do for a thread that has loaded SQLite.
      samplingMs: evidence.profile ? SAMPLING_MS : SPARSE_MS,
      thresholdMs,
      freezes: [],
      cpuMsIn: (interval) => (gap.cpuMs * overlapMs(gap, interval)) / (to - from),
      isWorker: threadId !== 0,
      history,
      scripts,
    });
    return diagnoses.map((diagnosis, rank) => ({ diagnosis, ongoing: ongoing && rank === 0 }));
  });
  const isTaskWorker = threadId !== 0 && diagnosed.some(({ diagnosis }) => runsTasks(diagnosis));
  const findings = diagnosed
    .filter(({ diagnosis }) => !(isTaskWorker && isParked(diagnosis)))
    .map(({ diagnosis, ongoing }) =>
      toFinding({ ...diagnosis, expected: isTaskWorker }, { threadId, launcher: false, ongoing }),
    );
  return {
    findings,
    windows: isTaskWorker ? [] : windowsOf(evidence, gaps, withHiddenFunctions(allSamples, evidence.stacks), scripts),
  };
}

function windowsOf(
  { threadId, beats, from }: ThreadEvidence,
  gaps: Gap[],
  samples: Sample[],
  scripts: Scripts,
): Window[] {
  const windows = new WindowCollector(threadId);
  const samplesOfGap = sortInto(gaps, samples);
  const closed: Window[] = [];
  let inWindow: Sample[] = [];
  const add = ([at, idleMs]: AgentBeat, lateMs: number) => windows.addBeat({ at, idleMs, lateMs, periodMs: BEAT_MS });
  // A thread that never turns was busy all along, and its one window has no idle time.
  add([from, beats[0]?.[1] ?? 0, 0], Number.NaN);
  for (const [index, gap] of gaps.entries()) {
    if (!gap.ongoing || gap.lateMs > 0) add(beats[index] ?? [gap.to, beats.at(-1)?.[1] ?? 0, 0], gap.lateMs);
    inWindow = inWindow.concat(samplesOfGap[index] ?? []);
    if (windows.lengthMs < WINDOW_MS && !gap.ongoing) continue;
    windows.addBusiest(busiestLines(locate(inWindow, scripts), SAMPLING_MS));
    const window = windows.close();
    if (window) closed.push(window);
    inWindow = [];
  }
  return closed;
}
