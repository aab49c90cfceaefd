// A module that loaded before loopscope may have kept `Date.now` or `performance.now` itself, which then tells the real time in a run.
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

/** Each function, with what a source that keeps it looks like. */
const CLOCKS = Object.entries({ Date: real.dateNow, performance: real.performanceNowMethod }).map(([owner, now]) => ({
  owner,
  now,
  keeping: new RegExp(
    String.raw`[=:(,]\s*${owner}\.now\b(?!\s*(?:[(!=&?]|\.(?:call|apply)))|\bnow\b[^{}]{0,200}\}\s*=\s*${owner}\b(?!\.)`,
  ),
}));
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

function refuseRealTime(owner: string): void {
  const loop = currentLoop();
  if (!loop || loop.epochMs + loop.clock.now - real.dateNow() < HARMLESS_MS) return;
  const site = captureSite() as { stack: string };
  const [, callers = ''] = site.stack.split(/^ +at (?:\S+\.)?now .*(?:<anonymous>|node:\S+)\)\n/m);
  const caller = callers.split('\n')[0]!;
  if (RUNNERS.test(caller) || caller.includes(import.meta.dirname)) return;
  const message =
    `The code${at({ stack: callers })} read the real time, through a ${owner}.now that was kept from before loopscope/sim loaded. ` +
    'Import loopscope/sim first, or start Node with --require loopscope/sim.';
  loop.fail(new LoopscopeError('LOOPSCOPE_REAL_CLOCK', message));
}

/** Watching costs some 15 ms and slows the real function, so it is done only if some source looks as if it keeps that. */
export function watchKeptClock(): void {
  if (earlierFiles.length === 0) return;
  const kept = earlierFiles.splice(0).flatMap((file) => {
    const source = sourceOf(file);
    return CLOCKS.filter(({ owner, keeping }) => source.includes(owner) && keeping.test(source));
  });
  for (const { owner, now } of new Set(kept)) watchCalls(owner, now, () => refuseRealTime(owner));
}
