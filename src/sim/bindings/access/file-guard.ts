import { constants } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { currentAllow, refusal } from '../../host/policy.ts';
import { absolute, type Effect, type FsCall, opensForWriting, rawFs, takesPrefix, textOf } from '../fs/calls.ts';
import { statsOf, typeOf } from '../fs/stats.ts';

const HARMLESS = /^\/dev\/(null|zero|stdout|stderr|tty|fd\/[12])$/;
const MAX_LINKS = 40;

/** Unlike `resolve`, this leaves `..` alone: behind a link it leads to the parent of the link's target. */
const under = (folder: string, path: string) => (isAbsolute(path) ? path : folder + sep + path);

/** Where a write to `path` would land, even if the path or the target of its link does not exist yet. */
function landingPlace(path: string, staysOnLink: boolean, linksLeft = MAX_LINKS): string {
  if (dirname(path) === path) return path;
  const folder = landingPlace(dirname(path), false, linksLeft);
  const place = join(folder, basename(path));
  if (staysOnLink || linksLeft === 0 || typeOf(statsOf(place, true)) !== constants.S_IFLNK) return place;
  return landingPlace(under(folder, rawFs('readlink', place, 'utf8') as string), false, linksLeft - 1);
}

/** Throws unless the calling code may change `file`. */
export function guardWrite(what: string, file: unknown, staysOnLink = false): void {
  const writes = currentAllow()?.writes ?? true;
  if (writes === true) return;
  const path = absolute(file);
  if (HARMLESS.test(path) && !staysOnLink) return;
  const given = under(process.cwd(), textOf(file));
  const place = landingPlace(given, staysOnLink && !given.endsWith(sep)) + sep;
  const isAllowed = (writes || []).some((folder) => place.startsWith(join(landingPlace(resolve(folder), false), sep)));
  if (!isAllowed) throw refusal('writes', `${what} would change ${path}`, dirname(path));
}

/** A call that is sure to fail, or to find its work done, changes nothing: a script may show how Node reports that. */
function cannotChange(name: string, effect: Effect, file: unknown, args: unknown[]): boolean {
  if (name === 'mkdir' && args[2]) return statsOf(file) !== undefined;
  if (name.startsWith('cpSync') || statsOf(file, true)) return false;
  const mayCreate = effect === 'create' || (name === 'rename' && file === args[1]);
  return !mayCreate || !statsOf(dirname(textOf(file)));
}

/** Descriptors for files opened only to read, through which the owner, mode and times can still be changed. */
function pathOfDescriptor(fd: number): string {
  const link = `/proc/self/fd/${fd}`;
  return statsOf(link, true) ? (rawFs('readlink', link, 'utf8') as string) : `${sep}descriptor ${fd}`;
}

const isGuardingWrites = (): boolean => (currentAllow()?.writes ?? true) !== true;

export function guardWholeFile(what: string, file: unknown): void {
  if (isGuardingWrites() && !cannotChange(what, 'create', file, [])) guardWrite(what, file);
}

export function guardFileCall(name: string, call: FsCall, args: unknown[]): void {
  if (!isGuardingWrites()) return;
  const flags = call.flagsAt === undefined ? undefined : (args[call.flagsAt] as number);
  const opening = flags !== undefined && flags & constants.O_CREAT ? 'create' : 'content';
  const effects = flags !== undefined && opensForWriting(flags) ? ([opening] as const) : call.files;
  effects.forEach((effect, index) => {
    const file = takesPrefix(name) ? `${textOf(args[0])}XXXXXX` : args[index];
    if (!effect || effect === 'none') return;
    const what = `fs.${call.name ?? name}`;
    if (typeof file !== 'number') {
      if (!cannotChange(name, effect, file, args)) guardWrite(what, file, call.staysOnLink);
    } else if (effect === 'metadata' || effect === 'times') guardWrite(what, pathOfDescriptor(file));
  });
}
