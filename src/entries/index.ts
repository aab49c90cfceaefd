export type { Finding, Place } from '../model/finding.ts';
