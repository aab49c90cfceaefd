import type { StuckAwait } from '../../model/pending.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { CallSite } from '../messages.ts';
import { inApplication, placeOf } from './holders.ts';
import type { RawAwait } from './messages.ts';

const MAX_AWAITS = 3;
const MAX_DEPTH = 6;
const ENTRY_NAME = /^(?:main|run|cli|bootstrap)$/;
const CONTINUES = /^(?:race|any|all|allSettled|then|catch|finally)\b/;
const WAITS_FOR_A_STOP = /\bSIG[A-Z]{3,}|['"`](?:abort|beforeExit|exit)['"`]/;

const functionKey = ({ frame }: CallSite) => `${frame.url}:${frame.line}:${frame.column}`;
const positionKey = ({ frame, line, column }: CallSite) => `${frame.url}:${line}:${column}`;

function textAt({ frame, line, column }: CallSite, scripts: Scripts): string {
  const original = scripts.original(frame.url, line, column);
  return original.text?.line(original.line) ?? '';
}

/** V8 places an await at its keyword, or at the call after it. A call that continues a promise itself is no await. */
function isAwait({ frame, line, column }: CallSite, scripts: Scripts): boolean {
  const original = scripts.original(frame.url, line, column);
  const text = original.text?.line(original.line) ?? '';
  const [before, after] = [text.slice(0, original.column), text.slice(original.column)];
  return after.startsWith('await') || (/\bawait\s+[\w$.#]*$/.test(before.slice(-200)) && !CONTINUES.test(after));
}

/** The function does nothing but go round a loop, and waits at the top of it for its next piece of work. */
function waitsForWork(site: CallSite, scripts: Scripts): boolean {
  const { outline, text } = scripts.sourceOf(site.frame);
  const { line } = placeOf(site, scripts);
  const loop = outline?.loops.find((each) => line >= each.line && line <= each.endLine);
  const header = loop && text()?.line(loop.line);
  if (!outline || !loop || !header || !/\b(?:while|do)\b|\bfor\s*(?:await\b|\(\s*;)/.test(header)) return false;
  const isFirstAwait = !outline.awaitLines.some((other) => other >= loop.line && other < line);
  const isOnHeader = line === loop.line;
  const endsFunction = !outline.calls.some((call) => call.line > loop.endLine);
  return (header.includes('await') ? isOnHeader : isFirstAwait) && endsFunction;
}

/** The function is the program: it has the usual name, or is the last of its own that its file calls. */
function isEntry({ frame }: CallSite, scripts: Scripts): boolean {
  if (ENTRY_NAME.test(frame.name)) return true;
  const { outline, text } = scripts.sourceOf({ url: frame.url, name: '', line: 1, column: 0 });
  const source = text()?.text ?? '';
  const isOwnFunction = (name: string) =>
    new RegExp(String.raw`function\s+${name}\b|\b${name}\s*=\s*async\b`).test(source);
  const last = outline?.calls.findLast(
    ({ path, name }) => path.length === 1 && /^\w+$/.test(name) && isOwnFunction(name),
  );
  return last?.name === frame.name;
}

function isMeantToWait({ chain, resumedSince }: RawAwait, scripts: Scripts): boolean {
  const outermost = chain.at(-1) as CallSite;
  if (scripts.sourceOf(outermost.frame).name === '(top level)') return false;
  if (chain.some((site) => WAITS_FOR_A_STOP.test(textAt(site, scripts)))) return true;
  // Other code went on after this began to wait, and finished without it.
  const waiters = new Set(chain.map(functionKey));
  const wasLeftBehind = resumedSince !== null && !resumedSince.some((site) => waiters.has(functionKey(site)));
  if (outermost.frame.name === 'main') return false;
  return waitsForWork(outermost, scripts) || (wasLeftBehind && !isEntry(outermost, scripts));
}

/** Of the awaits that were unfinished when a loop ran out of work, those that the program needed to finish. */
export function stuckAwaits(awaits: RawAwait[], scripts: Scripts): StuckAwait[] {
  const own = awaits
    .map((each) => ({ ...each, chain: inApplication(each.chain, scripts) }))
    .filter(({ chain: [site], isGuess }) => site && (!isGuess || isAwait(site, scripts)))
    .sort((a, b) => b.chain.length - a.chain.length);
  const covered = new Set<string>();
  const longest = own.filter(({ chain }) => {
    const isNew = !covered.has(positionKey(chain[0] as CallSite));
    for (const site of chain) covered.add(positionKey(site));
    return isNew;
  });
  return longest
    .filter((each) => !isMeantToWait(each, scripts))
    .slice(0, MAX_AWAITS)
    .map(({ chain }) => ({ stack: placesOf(chain, scripts) }));
}

/** A deep chain keeps its two ends. */
export function placesOf(chain: CallSite[], scripts: Scripts): StuckAwait['stack'] {
  const kept = chain.filter((_, depth) => depth < MAX_DEPTH - 1 || depth === chain.length - 1);
  return kept.map((site) => placeOf(site, scripts));
}
