// A module that loaded before loopscope may have kept `Date.now` itself, which then tells the real time in a run.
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

const KEEPS_DATE_NOW =
  /[=:(,]\s*Date\.now\b(?!\s*(?:[(!=&?]|\.(?:call|apply)))|\bnow\b[^{}]{0,200}\}\s*=\s*Date\b(?!\.)/;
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

function keepsDateNow(file: string): boolean {
  if (RUNNERS.test(file) || file.startsWith(import.meta.dirname) || !/\.[cm]?[jt]s$/.test(file)) return false;
  const source = statsOf(file) ? readFileSync(file, 'latin1') : '';
  return source.includes('Date') && KEEPS_DATE_NOW.test(source);
}

function refuseRealTime(): void {
  const loop = currentLoop();
  if (!loop || loop.epochMs + loop.clock.now - real.dateNow() < HARMLESS_MS) return;
  const site = captureSite() as { stack: string };
  const [, callers = ''] = site.stack.split(/^ +at (?:\S+\.)?now .*<anonymous>\)\n/m);
  if (RUNNERS.test(callers.split('\n')[0]!)) return;
  const message =
    `The code${at({ stack: callers })} read the real time, through a Date.now that was kept from before loopscope/sim loaded. ` +
    'Import loopscope/sim first, or start Node with --require loopscope/sim.';
  loop.fail(new LoopscopeError('LOOPSCOPE_REAL_CLOCK', message));
}

/** Watching costs some 15 ms and slows the real `Date.now`, so it is done only if some source looks as if it keeps that. */
export function watchKeptClock(): void {
  if (earlierFiles.length > 0 && earlierFiles.splice(0).some(keepsDateNow)) watchCalls(real.dateNow, refuseRealTime);
}
