import type { Place } from '../../model/finding.ts';
import type { Explanation, Order } from '../../model/trace.ts';

const UNSETTLED_AWAIT_CODE = 13;

export type ScriptError = { message: string; site: Place | undefined };

/** What stopped a run or made it fail, if a line or an error is to blame. */
export function errorOf({ problem, exitCode, trace }: Order): ScriptError | undefined {
  if (problem) return { message: problem.message, site: problem.site };
  if (exitCode === 0) return undefined;
  const unsettled =
    exitCode === UNSETTLED_AWAIT_CODE ? trace.notes.find(({ kind }) => kind === 'unsettled') : undefined;
  const step = trace.steps.findLastIndex(({ error }) => error !== undefined);
  const report = trace.output.find(
    (line) => step >= 0 && line.step >= step && /^(?:\w*Error|Uncaught)\b/.test(line.text),
  );
  if (report) return { message: report.text, site: trace.sites[trace.steps[step]!.error!] };
  return unsettled && { message: unsettled.text, site: trace.sites[unsettled.site ?? -1] };
}

export const isUnloadable = ({ orders }: Explanation): boolean => orders[0]?.problem?.code === 'LOOPSCOPE_SYNTAX';
