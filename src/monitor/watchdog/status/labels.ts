import { basename, parse } from 'node:path';
import { causePlace } from '../../../model/causes.ts';
import type { Finding, FindingKind } from '../../../model/finding.ts';
import { shortPath } from '../../../model/format.ts';
import { type Scope, scopeOf } from '../../../model/scope.ts';

const MAX_LABEL_LENGTH = 200;

export const cutLabel = (text: string): string => text.slice(0, MAX_LABEL_LENGTH);

/** All that the status port ever says about a stall: no source, no stack and no absolute path. */
export type StallLabels = {
  kind: FindingKind;
  scope: Scope;
  culprit: string | null;
  route: string | null;
};

export function labelsOf(finding: Finding, cwd: string): StallLabels {
  const place = causePlace(finding);
  return {
    kind: finding.kind,
    scope: scopeOf(finding),
    culprit: place && `${shortName(place.file, cwd).slice(-MAX_LABEL_LENGTH)}:${place.line}`,
    route: finding.route ? cutLabel(finding.route) : null,
  };
}

/** The same on every machine of a fleet, wherever the application is installed. */
function shortName(file: string, cwd: string): string {
  if (file.startsWith('node:')) return file;
  // The address of such a module is its source.
  if (file.startsWith('data:')) return 'data:';
  // Relative to the root, a path is as good as absolute.
  const short = shortPath(file, cwd === parse(cwd).root ? '' : cwd);
  return short === file ? basename(file) : short;
}
