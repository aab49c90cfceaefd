import { isAbsolute } from 'node:path';
import { packageOf } from '../model/format.ts';
import { type Frame, isTopLevel } from './frames.ts';
import { FunctionSource } from './function-source.ts';
import { pathOf, SourceMap, sourceMapUrlIn } from './source-map.ts';
import { type Target, thisProcess } from './target.ts';
import { SourceText } from './text.ts';

const FUNCTION_START = /\s?(?:\(|<|async\b|static\b|class\b|function\b|constructor\b|[\w$]+\s*=>)/y;
const NEEDS_COMPILING = /\.(?:[cm]?ts|[jt]sx|vue|svelte|coffee)$/;
const MAX_FUNCTIONS = 5000;
const MAX_CACHED_CHARACTERS = 32 * 1024 * 1024;

type Script = { file: string; text: SourceText | null; map: SourceMap | null; askedHost: boolean };

/** Finds the source of functions: on disk, through a map on disk, or through a map that only the host has. */
export class Scripts {
  readonly target: Target;
  readonly #scripts = new Map<string, Script>();
  readonly #functions = new Map<string, FunctionSource>();
  readonly #originals = new Map<string, SourceText | null>();
  #cachedCharacters = 0;

  constructor(target: Target = thisProcess) {
    this.target = target;
  }

  /** Scripts that may have been compiled in memory, as by tsx or Jest, each with whether the file shows that it was. */
  unverified(frames: Iterable<Frame>): Map<string, boolean> {
    const urls = new Map<string, boolean>();
    for (const frame of frames) {
      const script = this.#script(frame.url);
      if (!script.text || script.askedHost || packageOf(script.file)) continue;
      if (!startsHere(script.text, frame) || NEEDS_COMPILING.test(script.file)) urls.set(frame.url, true);
      else if (!urls.has(frame.url)) urls.set(frame.url, false);
    }
    return urls;
  }

  /** The host's answer for one of those URLs. */
  supply(url: string, mapReference: string | null): void {
    const script = this.#script(url);
    script.askedHost = true;
    if (mapReference === null) return;
    script.map = SourceMap.load(script.file, mapReference, this.target) ?? script.map;
    this.#cachedCharacters += mapReference.length;
    this.#functions.clear();
  }

  /** Call between jobs. Keeps memory bounded under script churn. */
  trim(): void {
    const entries = this.#functions.size + this.#scripts.size;
    if (entries <= MAX_FUNCTIONS && this.#cachedCharacters <= MAX_CACHED_CHARACTERS) return;
    for (const cache of [this.#scripts, this.#functions, this.#originals]) cache.clear();
    this.#cachedCharacters = 0;
  }

  sourceOf(frame: Frame): FunctionSource {
    const key = `${frame.url}:${frame.line}:${frame.column}:${frame.name}`;
    const source = this.#functions.get(key) ?? this.#find(frame);
    this.#functions.set(key, source);
    return source;
  }

  /** The original position of a place in the code that ran. */
  original(
    url: string,
    line: number,
    column: number,
  ): { file: string; line: number; column: number; text: SourceText | null } {
    const { file, map, text } = this.#script(url);
    const found = map?.original(line, column);
    return map && found ? { ...found, text: this.#originalText(map, found) } : { file, line, column, text };
  }

  #find(frame: Frame): FunctionSource {
    const { file, text, map } = this.#script(frame.url);
    const original = isTopLevel(frame) ? map?.onlySource() : map?.original(frame.line, frame.column);
    if (map && original) {
      const linesOf = (line: number) => map.linesOf(line, original.source);
      return new FunctionSource(frame, { ...original, text: () => this.#originalText(map, original), linesOf });
    }
    if (!text || startsHere(text, frame)) {
      return new FunctionSource(frame, { ...frame, file, text: () => text, linesOf: (line) => [line] });
    }
    // The file is not what ran, so its line numbers mean nothing; a function's name may still find it.
    const offset = onlyDefinitionOf(frame.name, text);
    if (offset === null) return new FunctionSource(frame, { ...frame, file, text: () => null, linesOf: () => [] });
    const line = text.lineAt(offset);
    return new FunctionSource(frame, {
      file,
      line,
      column: offset - text.offsetOf(line, 0),
      text: () => text,
      linesOf: () => [],
    });
  }

  #script(url: string): Script {
    let script = this.#scripts.get(url);
    if (!script) {
      const file = pathOf(url);
      const text = this.#text(isAbsolute(file) ? this.target.readFile(file) : null);
      // A package's map can point anywhere, at files that were never published or that look like the application's.
      const mapUrl = text && !packageOf(file) && sourceMapUrlIn(text.text);
      script = { file, text, map: mapUrl ? SourceMap.load(file, mapUrl, this.target) : null, askedHost: false };
      // A decoded map is several times the size of its script.
      if (script.map && text) this.#cachedCharacters += text.text.length * 4;
      this.#scripts.set(url, script);
    }
    return script;
  }

  #originalText(map: SourceMap, { source, file }: { source: string; file: string }): SourceText | null {
    if (!this.#originals.has(source))
      this.#originals.set(source, this.#text(map.contentOf(source) ?? this.target.readFile(file)));
    return this.#originals.get(source) ?? null;
  }

  #text(text: string | null): SourceText | null {
    this.#cachedCharacters += text?.length ?? 0;
    return text === null ? null : new SourceText(text);
  }
}

function startsHere(text: SourceText, frame: Frame): boolean {
  // V8's own names, such as <instance_members_initializer>, stand for no function in the text.
  if (isTopLevel(frame) || frame.name.startsWith('<')) return true;
  // Node may or may not count a byte order mark as a column.
  const columns = frame.line === 1 ? [frame.column, frame.column - 1] : [frame.column];
  return columns.some((column) => {
    FUNCTION_START.lastIndex = text.offsetOf(frame.line, column);
    // A stack trace places a method at its name, and a profile at its parameters.
    const isAtName = frame.name !== '' && text.text.startsWith(frame.name, FUNCTION_START.lastIndex);
    return isAtName || FUNCTION_START.test(text.text);
  });
}

function onlyDefinitionOf(name: string, { text }: SourceText): number | null {
  if (!/^\w+$/.test(name)) return null;
  const definition = new RegExp(
    String.raw`function\*?\s+${name}\b|\b${name}\s*[:=]\s*(?=async\b|function\b|\(.*=>)|^[ \t]*(?:\w+ )*${name}(?=\(.*\{$)`,
    'gm',
  );
  const [only, ...others] = text.matchAll(definition);
  return only && others.length === 0 ? only.index + only[0].length : null;
}
