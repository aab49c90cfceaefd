import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import type { Finding, Place } from '../model/finding.ts';
import { packageOf } from '../model/format.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { ownershipOf } from './frames.ts';
import { SourceMap } from './source-map.ts';
import { readSource, SourceText } from './text.ts';

type Mapped = { place: Place; text: SourceText | null };

const segmentsOf = (file: string) => file.split(/[\\/]/).reverse();

function mapFilesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return entry.name === 'node_modules' ? [] : mapFilesIn(path);
    return entry.name.endsWith('.map') ? path : [];
  });
}

/** Maps a recording after the fact, with the source maps that a build made and its image left out. */
export class MapFolder {
  wasUsed = false;
  /** The scripts that the maps were made for, by file name. */
  readonly #scripts = new Map<string, string[]>();
  readonly #maps = new Map<string, SourceMap | null>();
  readonly #texts = new Map<string, SourceText | null>();

  constructor(folder: string) {
    let files: string[];
    try {
      files = mapFilesIn(resolve(folder));
    } catch (error) {
      const message = `Cannot read the source maps (${messageOf(error)}). Give the folder that holds the build's .map files.`;
      throw new LoopscopeError('LOOPSCOPE_NO_SOURCE_MAPS', message, { cause: error });
    }
    if (files.length === 0) {
      const message = `${folder} holds no .map files. Build with source maps, and give the folder that holds them.`;
      throw new LoopscopeError('LOOPSCOPE_NO_SOURCE_MAPS', message);
    }
    for (const script of files.map((file) => file.slice(0, -'.map'.length))) {
      const name = segmentsOf(script)[0] as string;
      if (!this.#scripts.get(name)?.push(script)) this.#scripts.set(name, [script]);
    }
  }

  readonly revise = (record: RecordingRecord): RecordingRecord => {
    const moved = <T extends Place>(place: T): T => ({ ...place, column: undefined, ...this.#map(place).place });
    switch (record.type) {
      case 'finding':
        return this.#finding(record);
      case 'window':
        return { ...record, busiest: record.busiest?.map(moved) };
      case 'routes':
        for (const { stretches, loop } of record.routes.flatMap(({ slowest = [] }) => slowest))
          for (const each of [...stretches, ...loop]) each.at &&= moved(each.at);
        return { ...record, places: record.places.map(moved) };
      default:
        return record;
    }
  };

  #finding(finding: Finding): Finding {
    const { samples, lines } = finding;
    const culprit = finding.culprit && this.#map(finding.culprit);
    const stack = finding.stack.map((place) => this.#map(place));
    // Inside a bundle, only the map shows that the culprit is a package's, and which frame is the application's.
    const bundled = culprit && !finding.caller ? packageOf(culprit.place.file) : null;
    const own = bundled ? stack.find(({ place }) => ownershipOf(place.file) === 'application') : undefined;
    const caller = finding.caller ? this.#map(finding.caller) : own;
    const excerptOf = ({ place, text }: Mapped) =>
      text?.excerpt(place) ?? finding.excerpts?.find(({ file }) => file === place.file) ?? [];
    const excerpts = [culprit, caller].flatMap((mapped) => (mapped ? excerptOf(mapped) : []));
    const ranAt = finding.caller ?? finding.culprit;
    const [first, last] = lines && ranAt && !own ? lines.map((line) => this.#map({ ...ranAt, line }).place.line) : [];
    return {
      ...finding,
      culprit: culprit?.place ?? null,
      caller: caller?.place ?? null,
      stack: stack.map(({ place }) => place),
      excerpts,
      lines: first && last ? [first, last] : undefined,
      ...(bundled && !finding.package && { package: bundled, parts: undefined }),
      samples: samples && {
        ...samples,
        frames: samples.frames.map((frame) => ({ parent: frame.parent, ...this.#map(frame).place })),
      },
    };
  }

  #map(place: Place): Mapped {
    const map = this.#mapFor(place.file);
    const original =
      place.column === undefined ? map?.originalOfLine(place.line) : map?.original(place.line, place.column);
    if (!map || !original) return { place, text: null };
    this.wasUsed = true;
    const { source, file, line } = original;
    if (!this.#texts.has(file)) {
      const text = map.contentOf(source) ?? readSource(file);
      this.#texts.set(file, text === null ? null : new SourceText(text));
    }
    return { place: { file, line, function: place.function }, text: this.#texts.get(file) ?? null };
  }

  /** The map whose path shares the longest ending with the file's. Where two share as much, neither is trusted. */
  #mapFor(file: string): SourceMap | null {
    if (!this.#maps.has(file)) {
      const segments = segmentsOf(file);
      const shared = (script: string) =>
        [...segmentsOf(script), null].findIndex((segment, at) => segment !== segments[at]);
      const candidates = ownershipOf(file) === 'application' ? (this.#scripts.get(segments[0] as string) ?? []) : [];
      const [best, rival] = candidates.toSorted((a, b) => shared(b) - shared(a));
      const json = best && !(rival && shared(rival) === shared(best)) ? readSource(`${best}.map`) : null;
      this.#maps.set(file, best && json ? SourceMap.load(best, json.trim(), { readFile: readSource }) : null);
    }
    return this.#maps.get(file) ?? null;
  }
}
