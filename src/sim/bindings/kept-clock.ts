// A module that loaded before loopscope may have kept a clock such as `Date.now`, which then tells the real time in a run.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { LoopscopeError } from '../../model/errors.ts';
import { currentLoop } from '../host/active-run.ts';
import { at, captureSite } from '../host/site.ts';
import { watchCalls } from '../node/call-watch.ts';
import { internalModule, isLoaded } from '../node/modules.ts';
import { real } from '../node/real.ts';
import { statsOf } from './fs/stats.ts';

function keepsNow(owner: string): (source: string) => boolean {
  const keeping = new RegExp(
    String.raw`[=:(,]\s*${owner}\.now\b(?!\s*(?:[(!=&?]|\.(?:call|apply)))|\bnow\b[^{}]{0,200}\}\s*=\s*${owner}\b(?!\.)`,
  );
  return (source) => source.includes(owner) && keeping.test(source);
}

const KEEPING_DATE =
  /(?<![\w$])([\w$]+)\s*=\s*(?:[\w$]+\.)?Date\s*[;,\n]|[{,]\s*Date\b(?:\s*:\s*([\w$]+))?[^{}]{0,200}\}\s*=\s*(?:global|window|self)/g;

/** Watching `Date` adds some 20 µs to every date, so the source must also ask what it kept for the time. */
function readsKeptDate(source: string): boolean {
  if (!source.includes('Date')) return false;
  if (/\bextends\s+(?:[\w$]+\.)?Date\s*\{/.test(source)) return true;
  const names = Array.from(source.matchAll(KEEPING_DATE), ([, assigned, renamed]) => assigned ?? renamed ?? 'Date');
  if (names.length === 0) return false;
  const name = `(?:${names.join('|').replaceAll('$', '\\$')})`;
  const reading = new RegExp(String.raw`\b${name}\(\)|\bnew ${name}\b(?!\s*[(.])`);
  return source.split('\n').some((line) => reading.test(line) && !/^\s*(?:\*|\/\/)/.test(line));
}

/** `when` says which of a function's calls read the time. */
const CLOCKS = [
  { name: 'Date.now', builtIn: real.dateNow, isKeptBy: keepsNow('Date'), when: 'true' },
  { name: 'performance.now', builtIn: real.performanceNowMethod, isKeptBy: keepsNow('performance'), when: 'true' },
  { name: 'Date', builtIn: real.Date, isKeptBy: readsKeptDate, when: 'arguments.length === 0' },
];
/** These keep it on purpose, to time tests whatever a test does to the clock. */
const RUNNERS = /node_modules[\\/](@?vitest|vite|@?jest|mocha|tiny|@sinonjs|chai)|[( ]node:/;
/** Until the two clocks are this far apart, the real one does no harm. */
const HARMLESS_MS = 20;

let earlierFiles: string[] = [];

export function noteEarlierModules(): void {
  const id = 'internal/modules/esm/loader';
  const urls = isLoaded(id) ? [...internalModule(id).getOrInitializeCascadedLoader().loadCache.keys()] : [];
  const imported = urls.filter((url) => url.startsWith('file:')).map((url) => fileURLToPath(url));
  earlierFiles = [...Object.keys(createRequire(process.execPath).cache), ...imported];
}

function sourceOf(file: string): string {
  if (RUNNERS.test(file) || file.startsWith(import.meta.dirname) || !/\.[cm]?[jt]s$/.test(file)) return '';
  return statsOf(file) ? readFileSync(file, 'latin1') : '';
}

function refuseRealTime(name: string): void {
  const loop = currentLoop();
  if (!loop || loop.epochMs + loop.clock.now - real.dateNow() < HARMLESS_MS) return;
  const site = captureSite() as { stack: string };
  const [, callers = ''] = site.stack.split(/^ +at (?:(?:\S+\.)?now|(?:new )?Date) .*(?:<anonymous>|node:\S+)\)\n/m);
  const caller = callers.split('\n')[0]!;
  if (RUNNERS.test(caller) || caller.includes(import.meta.dirname)) return;
  const message =
    `The code${at({ stack: callers })} read the real time, through a ${name} that was kept from before loopscope/sim loaded. ` +
    'Import loopscope/sim first, or start Node with --require loopscope/sim.';
  loop.fail(new LoopscopeError('LOOPSCOPE_REAL_CLOCK', message));
}

/** Watching costs some 15 ms and slows the real function, so it is done only if some source looks as if it keeps that. */
export function watchKeptClock(): void {
  if (earlierFiles.length === 0) return;
  const unseen = new Set(CLOCKS);
  for (const file of earlierFiles.splice(0)) {
    const source = unseen.size > 0 ? sourceOf(file) : '';
    for (const clock of unseen) {
      if (!clock.isKeptBy(source)) continue;
      unseen.delete(clock);
      watchCalls(clock, () => refuseRealTime(clock.name));
    }
  }
}
