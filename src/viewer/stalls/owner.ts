import type { Place } from '../../model/finding.ts';
import { packageOf } from '../../model/format.ts';

export function ownerOf(place: Place | null): 'own' | 'package' | 'runtime' {
  if (!place?.file || place.file.startsWith('node:')) return 'runtime';
  return packageOf(place.file) ? 'package' : 'own';
}
