import { resolve } from 'node:path';
import { messageOf } from '../model/errors.ts';
import type { Session } from '../sim/run/session.ts';
import { evidenceOf, type RaceError } from '../sim/search/race-error.ts';
import { traceRace } from '../sim/search/race-trace.ts';
import { checkPageTarget } from './html.ts';
import { writeOrderPage } from './html-order.ts';

/** Does `work`, and writes a page to `file` if that finds a race. Trouble with the page never hides the race. */
export async function withRacePage<T>(
  session: Session,
  file: string,
  work: () => Promise<T>,
  told: { command?: string; story?: string } = {},
): Promise<T> {
  const path = resolve(file);
  checkPageTarget(path);
  try {
    return await work();
  } catch (error) {
    const evidence = evidenceOf.get(error as RaceError);
    if (!evidence) throw error;
    let remark = `Step through it in ${path}`;
    try {
      const explanation = await traceRace(session, evidence);
      if (!explanation) throw new Error('the failure did not repeat when it was traced.');
      const noun = evidence.code === 'LOOPSCOPE_STATE_LEAK' ? 'A leak of state between runs' : 'A race';
      const title = session.testName ? `${noun} in “${session.testName}”` : noun;
      writeOrderPage(path, explanation, {
        title,
        story: told.story ?? evidence.story,
        replay: evidence.replay,
        command: told.command,
      });
    } catch (problem) {
      remark = `No page was written: ${messageOf(problem)}`;
    }
    process.stderr.write(`loopscope: ${remark}\n`);
    throw error;
  }
}
