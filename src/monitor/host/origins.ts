import { packageOf } from '../../model/format.ts';
import type { CallSite } from '../messages.ts';
import { captureStack, plainCallSite } from './call-stack.ts';

const MAX_ORIGINS = 5000;
const MAX_FILES = 20_000;
const OUTER_FRAMES = 3;
const HOOK_FILES = /^node:internal\/(?:async|promise)_hooks$/;
/** What TypeScript, Babel, SWC and esbuild add to a file when they turn `await` into a generator. */
const AWAIT_HELPER = /^(?:__awaiter|__async|adopt|asyncGeneratorStep|_next|fulfilled)$/;
/** A middleware that calls one of these only passes the request on, and does not ask for what follows. */
const PASSES_ON = /^(?:next|wrappedNext|dispatch|done)$/;
const FRAMEWORK = /^(?:express|router|connect|koa-compose|hono|fastify|@fastify\/middie|polka|restify)$/;

/** A line of the application that started asynchronous work. */
export type StartingLine = {
  /** From 1. */
  readonly id: number;
  /** Innermost first: the frame that the line called, if it called one, then the line, then its callers. */
  readonly stack: CallSite[];
  readonly line: CallSite;
  /** The line made the promise itself, as an `await` or the start of an async function does. */
  readonly isDirect: boolean;
  /** How long a wait that starts here takes while the loop is free; NaN until that has been seen. */
  usualWaitMs: number;
  /** How often it has been the first line to start something in a callback. */
  uses: number;
  /** Where it is always awaited, and ends its callback: the least number of further things that it then makes. */
  following: number;
  /** Stacks captured in packages that were working for it, since one last showed the application. */
  fruitlessStacks: number;
};

/** Where a stack says that work comes from, when it names no line. */
export type NoOrigin = 'library' | 'await-helper' | 'nobody';

type ScriptFile = { id: number; owner: 'application' | 'package' | 'framework' | 'runtime' | 'monitor' };
const RUNTIME: ScriptFile = { id: 0, owner: 'runtime' };

let preloadFolder: string | null | undefined;

/** A linked copy of loopscope is outside `node_modules`, and is known by the preload that is running. */
function isOwnFile(url: string): boolean {
  if (preloadFolder === undefined) {
    const running = captureStack(captureStack)[0]?.getFileName() ?? '';
    preloadFolder = /^.*[/\\]dist[/\\](?=(?:run-preload|register)\.cjs$)/.exec(running)?.[0] ?? null;
  }
  return packageOf(url) === 'loopscope' || (preloadFolder !== null && url.startsWith(preloadFolder));
}

function ownerOf(url: string): ScriptFile['owner'] {
  if (HOOK_FILES.test(url) || isOwnFile(url)) return 'monitor';
  if (url.startsWith('node:')) return 'runtime';
  // A data: URL is the module's whole source, which must not be recorded.
  if (url.startsWith('data:')) return 'package';
  const name = packageOf(url);
  if (name === null) return 'application';
  return FRAMEWORK.test(name) ? 'framework' : 'package';
}

/** Finds the application's line on the stack. Each line is described once, as plain data that holds no object of the host's. */
export class Origins {
  readonly #byKey = new Map<string, StartingLine>();
  readonly #files = new Map<string, ScriptFile>();
  readonly #onNew: (origin: StartingLine) => void;

  constructor(onNew: (origin: StartingLine) => void) {
    this.#onNew = onNew;
  }

  /** `trustsAwaits` lets an async function that is only waiting for the running one count as on the stack. */
  capture(above: (...args: never[]) => unknown, trustsAwaits: boolean): StartingLine | NoOrigin {
    const sites = captureStack(above);
    const at = sites.findIndex((site) => this.#fileOf(site).owner === 'application');
    const site = sites[at];
    if (!site || (!trustsAwaits && site.isAsync())) return 'library';
    const callee = sites
      .slice(0, at)
      .findLast((inner) => inner.getFileName() && this.#fileOf(inner).owner !== 'monitor');
    if (callee && this.#fileOf(callee).owner === 'framework' && PASSES_ON.test(callee.getFunctionName() ?? ''))
      return 'nobody';
    if (!callee && isAwaitHelper(sites.slice(at, at + 3))) return 'await-helper';
    const outer = sites.slice(at + 1, at + 1 + OUTER_FRAMES);
    const frames = [site, ...outer.filter((caller) => this.#fileOf(caller).owner === 'application')];
    const key = (callee ? [callee, ...frames] : frames)
      .map((frame) => `${this.#fileOf(frame).id}:${frame.getPosition()}`)
      .join();
    return this.#byKey.get(key) ?? this.#add(key, callee, frames);
  }

  #add(key: string, callee: NodeJS.CallSite | undefined, frames: NodeJS.CallSite[]): StartingLine | NoOrigin {
    if (this.#byKey.size >= MAX_ORIGINS) return 'nobody';
    const own = frames.map(plainCallSite);
    const called = callee && !callee.getFileName()?.startsWith('data:') ? [plainCallSite(callee)] : [];
    const origin: StartingLine = {
      id: this.#byKey.size + 1,
      stack: [...called, ...own],
      line: own[0] as CallSite,
      isDirect: !callee,
      usualWaitMs: Number.NaN,
      uses: 0,
      following: Number.POSITIVE_INFINITY,
      fruitlessStacks: 0,
    };
    this.#onNew(origin);
    this.#byKey.set(key, origin);
    return origin;
  }

  #fileOf(site: NodeJS.CallSite): ScriptFile {
    const url = site.getFileName();
    if (!url) return RUNTIME;
    let file = this.#files.get(url);
    if (file) return file;
    if (this.#files.size >= MAX_FILES) return RUNTIME;
    file = { id: this.#files.size + 1, owner: ownerOf(url) };
    this.#files.set(url, file);
    return file;
  }
}

/** The helper's own `step` and promise executor have names too common to go by, so their callers count too. */
function isAwaitHelper([site, ...callers]: NodeJS.CallSite[]): boolean {
  const isNamed = (frame: NodeJS.CallSite | undefined) => AWAIT_HELPER.test(frame?.getFunctionName() ?? '');
  if (isNamed(site)) return true;
  return (
    site?.getFunctionName() === 'step' &&
    callers.some((caller) => isNamed(caller) || caller.getFunctionName() === 'Promise')
  );
}

export const isSameLine = (a: StartingLine | null, b: StartingLine | null): boolean =>
  a === b || (a !== null && b !== null && a.line.line === b.line.line && a.line.frame.url === b.line.frame.url);
