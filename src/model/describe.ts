import type { Finding } from './finding.ts';
import { formatMs, formatPlace, packageOf } from './format.ts';

const QUEUE_NAMES = { nextTick: 'a nextTick callback', microtask: 'a microtask' };

/** "POST /logs blocked the loop for 412 ms in the poll phase: JSON.parse at server.js:39" */
export function headline(finding: Finding, cwd?: string): string {
  const what = blame(finding, cwd);
  return what ? `${event(finding)}: ${what}` : event(finding);
}

/** "JSON.parse at server.js:39", or for work in a package, "marked, called at server.js:12". */
export function blame({ culprit, caller, native }: Finding, cwd?: string): string | null {
  if (!culprit) return native;
  if (!caller) return `${native ?? culprit.function} at ${formatPlace(culprit, cwd)}`;
  const dependency = packageOf(culprit.file) ?? culprit.function;
  return `${native ? `${native} in ` : ''}${dependency}, called at ${formatPlace(caller, cwd)}`;
}

function event(finding: Finding): string {
  const time = `${formatMs(finding.durationMs)}${finding.ongoing ? ' so far' : ''}`;
  const during = finding.route ? ` during ${finding.route}` : '';
  switch (finding.kind) {
    case 'paused':
      return `The process did not run for ${time}`;
    case 'pool':
      return `Work waited ${time} for a thread of the full pool${during}`;
    case 'gc':
      return `Garbage collection held the loop for ${time}${when(finding)}${during}`;
    case 'starvation': {
      const chain = finding.queue === 'nextTick' ? 'nextTick callbacks' : 'promises';
      return `A chain of ${chain} starved the loop for ${time}${when(finding)}${during}`;
    }
    case 'block':
      return finding.activity === 'many-callbacks'
        ? `Many short callbacks blocked the loop for ${time}${when(finding)}${during}`
        : `${finding.route ?? subject(finding)} blocked the loop for ${time}${when(finding)}`;
  }
}

function subject({ phase, queue }: Finding): string {
  const name = queue ? QUEUE_NAMES[queue] : phase === 'main' ? 'code' : 'a callback';
  return name.charAt(0).toUpperCase() + name.slice(1);
}

function when({ phase }: Finding): string {
  if (phase === 'main') return ' at start-up';
  return phase ? ` in the ${phase} phase` : '';
}

const NON_BLOCKING: Record<string, string> = { 'JSON.parse': 'parseJson', 'JSON.stringify': 'stringifyJson' };

/** The culprit's own line, rewritten to use `loopscope/work`, where that is a direct swap. */
export function replacementLine({ culprit, native, excerpts }: Finding): string | null {
  const replacement = NON_BLOCKING[native ?? ''];
  const excerpt = excerpts?.[0];
  if (!replacement || !culprit || packageOf(culprit.file) || !excerpt) return null;
  const [before, after, ...more] = excerpt.lines[culprit.line - excerpt.firstLine]?.split(`${native}(`) ?? [];
  // A member access on the result would bind tighter than `await`.
  const isPlainCall = /^(?:[^()]|\([^()]*\))*\)(?![.[?])/.test(after ?? '');
  const isInInlineFunction = /=>|\bfunction\b/.test(before ?? '');
  return isPlainCall && !isInInlineFunction && more.length === 0
    ? `${before}await ${replacement}(${after}`.trim()
    : null;
}
