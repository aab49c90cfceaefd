import type { Finding, Place } from './finding.ts';
import { packageOf } from './format.ts';
import type { Recording } from './recording.ts';

/** A package's name, or the end of a path: a file, `file:line` or a folder. `*` stands for any part of one name. */
function matcherFor(pattern: string): (finding: Finding) => boolean {
  const [, path = '', line] = /^(?:\.[\\/])?(.*?)[\\/]?(?::(\d+))?$/s.exec(pattern) ?? [];
  const wildcards: Record<string, string> = { '**/': '(?:.*/)?', '**': '.*', '*': '[^/]*' };
  const source = path
    .replaceAll('\\', '/')
    .replace(/\*\*\/?|[*$()+.?[\]^{|}]/g, (part) => wildcards[part] ?? `\\${part}`);
  const file = new RegExp(`(?:^|/)${source}(?:$|/)`);
  const isIn = (place: Place | null) =>
    place !== null && file.test(place.file.replaceAll('\\', '/')) && (!line || place.line === Number(line));
  return ({ culprit, caller, stack, package: calledPackage }) => {
    if (calledPackage === pattern) return true;
    // Only the frames that the application's line called: a framework further out is on every stack.
    const callerAt = stack.findIndex((place) => !packageOf(place.file) && !place.file.startsWith('node:'));
    const called = caller ? stack.slice(0, callerAt) : [];
    return isIn(culprit) || isIn(caller) || called.some((place) => packageOf(place.file) === pattern);
  };
}

export function ignoring(patterns: readonly string[]): (finding: Finding) => boolean {
  const matchers = patterns.map(matcherFor);
  return (finding) => matchers.some((matches) => matches(finding));
}

/** Marks ignored stalls as expected, so that they are still listed but do not count. */
export function withIgnored(recording: Recording, patterns: readonly string[]): Recording {
  const isIgnored = ignoring(patterns);
  return {
    ...recording,
    findings: recording.findings.map((finding) => (isIgnored(finding) ? { ...finding, expected: true } : finding)),
  };
}
