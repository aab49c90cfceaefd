import { type Cause, causePackage, OTHER } from './causes.ts';
import { type Finding, OWN_CODE, type StallPart } from './finding.ts';
import { formatBytes, formatMs, formatPercent, formatPlace, packageOf } from './format.ts';

const QUEUE_NAMES = { nextTick: 'a nextTick callback', microtask: 'a microtask' };
const MAX_PARTS = 4;
const MIN_PART_SHARE = 0.05;
const MAX_ROUTES = 4;

/** "POST /logs blocked the loop for 412 ms in the poll phase: JSON.parse at server.js:39" */
export function headline(finding: Finding, cwd?: string): string {
  const time = `${formatMs(finding.durationMs)}${finding.ongoing ? ' so far' : ''}`;
  return withBlame(event(finding, `for ${time}`, when(finding)), finding, cwd);
}

/** "GET /export blocked the loop 6 times, for 1.9 s: Order.findAll at src/orders.js:16" */
export function causeHeadline({ worst, count, totalMs, routes }: Cause, cwd?: string): string {
  if (worst.rule === OTHER) return `Other causes blocked the loop ${count} times, for ${formatMs(totalMs)}`;
  if (count === 1) return headline(worst, cwd);
  const known = routes.filter(({ route }) => route !== null);
  // With several routes, the figures are those of the one that lost most, and the split follows.
  const [lead = { route: null, count, totalMs }] = known.length > 1 ? known : [];
  const often = lead.count === 1 ? 'once' : `${lead.count} times`;
  const speaker = { ...worst, route: known[0]?.route ?? null, queue: null };
  return withBlame(event(speaker, `${often}, for ${formatMs(lead.totalMs)}`, ''), worst, cwd);
}

function withBlame(sentence: string, finding: Finding, cwd: string | undefined): string {
  const what = blame(finding, cwd);
  return what ? `${sentence}: ${what}` : sentence;
}

/** "JSON.parse at server.js:39", "Order.findAll at orders.js:16", or "marked, called at server.js:12". */
export function blame(finding: Finding, cwd?: string): string | null {
  const { culprit, caller, native, call } = finding;
  if (!caller) return culprit ? `${native ?? culprit.function} at ${formatPlace(culprit, cwd)}` : native;
  if (call) return `${call} at ${formatPlace(caller, cwd)}`;
  const dependency = causePackage(finding) ?? culprit?.function ?? 'Node';
  return `${native ? `${native} in ` : ''}${dependency}, called at ${formatPlace(caller, cwd)}`;
}

function event(finding: Finding, time: string, phase: string): string {
  const during = finding.route ? ` during ${finding.route}` : '';
  switch (finding.kind) {
    case 'paused':
      if (finding.activity === 'monitor') return `loopscope itself held the loop ${time}`;
      return finding.runQueueMs ? `The loop was late ${time}, waiting for a core` : `The process did not run ${time}`;
    case 'pool':
      return time.startsWith('for ')
        ? `Work waited ${time.slice('for '.length)} for a thread of the full pool${during}`
        : `Work waited for a thread of the full pool ${time}${during}`;
    case 'gc':
      return `Garbage collection held the loop ${time}${phase}${during}`;
    case 'starvation': {
      const chain =
        finding.activity === 'tick-chain' || finding.queue === 'nextTick' ? 'nextTick callbacks' : 'promises';
      return `A chain of ${chain} starved the loop ${time}${phase}${during}`;
    }
    case 'block':
      return finding.activity === 'many-callbacks'
        ? `Many short callbacks blocked the loop ${time}${phase}${during}`
        : `${finding.route ?? subject(finding)} blocked the loop ${time}${phase}`;
  }
}

function subject({ phase, queue }: Finding): string {
  const name = queue ? QUEUE_NAMES[queue] : phase === 'main' ? 'code' : 'a callback';
  return name.charAt(0).toUpperCase() + name.slice(1);
}

function when({ phase, startUp }: Finding): string {
  if (phase === 'main' || startUp) return ' at start-up';
  return phase ? ` in the ${phase} phase` : '';
}

/** "sequelize 62%, pg 25%, garbage collection 13%". It names the package that was called even if that took no time. */
export function partsText(parts: readonly StallPart[], called: string | undefined): string | null {
  const totalMs = parts.reduce((total, { ms }) => total + ms, 0);
  const shown = parts.slice(0, MAX_PARTS).filter(({ ms }) => ms >= totalMs * MIN_PART_SHARE);
  if (shown.length === 0 || (shown.length === 1 && shown[0]?.name === OWN_CODE)) return called ? `In ${called}` : null;
  const shares = shown.map(({ name, ms }) => `${name} ${formatPercent(ms / totalMs)}`).join(', ');
  return called && !shown.some(({ name }) => name === called) ? `Through ${called}: ${shares}` : shares;
}

/** How a cause's time divides among its routes, where it has several. */
export function routeSplit({ routes }: Pick<Cause, 'routes'>): string | null {
  const known = routes.filter(({ route }) => route !== null);
  if (known.length < 2) return null;
  const shown = known
    .slice(0, MAX_ROUTES)
    .map(({ route, count, totalMs }) => `${route} ${formatMs(totalMs)} (${count}×)`);
  return `${shown.join(', ')}${known.length > MAX_ROUTES ? ` and ${known.length - MAX_ROUTES} more` : ''}`;
}

export function heapText({ heap }: Finding): string | null {
  if (!heap) return null;
  const growth = heap.growthBytesPerMin ?? 0;
  return `${formatBytes(heap.usedBytes)} of ${formatBytes(heap.limitBytes)}${growth > 0 ? `, growing by ${formatBytes(growth)} a minute` : ''}`;
}

const NON_BLOCKING: Record<string, string> = { 'JSON.parse': 'parseJson', 'JSON.stringify': 'stringifyJson' };

/** The culprit's own line, rewritten to use `loopscope/work`, where that is a direct swap. */
export function replacementLine({ culprit, native, excerpts, rule = 'json' }: Finding): string | null {
  const replacement = NON_BLOCKING[native ?? ''];
  const excerpt = excerpts?.[0];
  if (!replacement || rule !== 'json' || !culprit || packageOf(culprit.file) || !excerpt) return null;
  const [before, after, ...more] = excerpt.lines[culprit.line - excerpt.firstLine]?.split(`${native}(`) ?? [];
  // A member access on the result would bind tighter than `await`.
  const isPlainCall = /^(?:[^()]|\([^()]*\))*\)(?![.[?])/.test(after ?? '');
  const isInInlineFunction = /=>|\bfunction\b/.test(before ?? '');
  return isPlainCall && !isInInlineFunction && more.length === 0
    ? `${before}await ${replacement}(${after}`.trim()
    : null;
}
