import { dirname, join, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { fileURLToPath, pathToFileURL } from 'node:url';
import {
  decodedMappings,
  FlattenMap,
  LEAST_UPPER_BOUND,
  originalPositionFor,
  sourceContentFor,
  type TraceMap,
} from '@jridgewell/trace-mapping';
import type { Target } from './target.ts';

/** A compiler puts a statement that spans a few lines onto one. */
const MAX_LINES_IN_ONE = 8;

/** A position in an original file. `source` is the map's own name for that file. */
export type Original = { source: string; file: string; line: number; column: number };

/**
 * The path behind a script's URL, which V8 gives as either. A URL that is no file can hold source text, credentials or
 * a query, which are left out.
 */
export function pathOf(url: string): string {
  if (/^(?:data|blob):/i.test(url)) return url.slice(0, 5);
  if (!/^[\w+.-]+:\/\//.test(url)) return url;
  try {
    return fileURLToPath(url);
  } catch {
    return url.replace(/[?#].*$/s, '').replace(/(?<=:\/\/)[^/]*@/, '');
  }
}

export function sourceMapUrlIn(text: string): string | undefined {
  const comment = text.slice(text.lastIndexOf('# sourceMappingURL=') - 2);
  return /^\/[/*]# sourceMappingURL=([^\s*]+)[\s*/]*(?:\/\/#.*\s*)*$/.exec(comment)?.[1];
}

export class SourceMap {
  readonly #map: TraceMap;
  readonly #folder: string;
  readonly #files = new Map<string, string>();
  readonly #readFile: Target['readFile'];

  private constructor(map: TraceMap, script: string, readFile: Target['readFile']) {
    this.#readFile = readFile;
    this.#map = map;
    this.#folder = dirname(script);
  }

  /** `reference` is a map's JSON, a data URL or a relative URL. A broken map gives null. */
  static load(script: string, reference: string, { readFile }: Pick<Target, 'readFile'>): SourceMap | null {
    try {
      let url = pathToFileURL(script);
      let json: string | null = reference;
      if (reference.startsWith('data:')) {
        const body = reference.slice(reference.indexOf(',') + 1);
        json = /^[^,]*;base64,/.test(reference) ? Buffer.from(body, 'base64').toString() : decodeURIComponent(body);
      } else if (!reference.startsWith('{')) {
        url = new URL(reference, url);
        json = readFile(fileURLToPath(url));
      }
      const map = new FlattenMap(json ?? '', url.href);
      return decodedMappings(map).length > 0 ? new SourceMap(map, script, readFile) : null;
    } catch {
      return null;
    }
  }

  original(line: number, column: number): Original | null {
    const before = originalPositionFor(this.#map, { line, column });
    const found = before.source ? before : originalPositionFor(this.#map, { line, column, bias: LEAST_UPPER_BOUND });
    if (!found.source) return null;
    return { source: found.source, file: this.#fileOf(found.source), line: found.line, column: found.column };
  }

  /** Where a whole generated line came from, unless it is minified and so came from everywhere. */
  originalOfLine(line: number): Original | null {
    const first = this.original(line, 0);
    return first && this.linesOf(line, first.source).length <= MAX_LINES_IN_ONE ? first : null;
  }

  /** Where a script's top level starts, if it was made from a single file. */
  onlySource(): Original | null {
    const [source, ...others] = this.#map.resolvedSources;
    return source && others.length === 0 ? { source, file: this.#fileOf(source), line: 1, column: 0 } : null;
  }

  /** Every line of `source` that went into one generated line. Minified code has many. */
  linesOf(generatedLine: number, source: string): number[] {
    const index = this.#map.resolvedSources.indexOf(source);
    const segments = decodedMappings(this.#map)[generatedLine - 1] ?? [];
    return [
      ...new Set(
        segments.flatMap((segment) => (segment.length > 1 && segment[1] === index ? (segment[2] as number) + 1 : [])),
      ),
    ];
  }

  contentOf(source: string): string | null {
    return sourceContentFor(this.#map, source);
  }

  #fileOf(source: string): string {
    const file = this.#files.get(source) ?? this.#findFile(source);
    this.#files.set(source, file);
    return file;
  }

  /**
   * Bundlers name sources relative to a project root that the map does not give: `webpack://app/./src/a.ts`,
   * `webpack://@scope/app/./src/a.ts` or `turbopack:///[project]/src/a.ts`, which may be percent-encoded.
   */
  #findFile(source: string): string {
    const inProject = /^(?!file:)[\w-]+:\/\/(?:@[^/]*\/)?[^/]*\/(?:\[project]\/|%5Bproject%5D\/)?([^?]*)/i.exec(
      source,
    )?.[1];
    if (inProject === undefined) return resolve(this.#folder, pathOf(source));
    const spellings = [...new Set([inProject, unescape(inProject)])];
    for (let folder = this.#folder; folder !== dirname(folder); folder = dirname(folder)) {
      const file = spellings.map((path) => join(folder, path)).find((path) => this.#readFile(path) !== null);
      if (file) return file;
    }
    return join(this.#folder, unescape(inProject));
  }
}
