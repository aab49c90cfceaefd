import { LoopscopeError } from '../../model/errors.ts';
import { hints } from './request-hints.ts';

const MAX_NAME_LENGTH = 100;

/**
 * Names a job, a message or a GraphQL operation, so that its stalls and its time are reported as a route's are. The
 * work lasts until the promise that it returns settles. With no monitor running, it only calls `work`.
 *
 * @example
 * queue.process((job) => label(`job ${job.name}`, () => handle(job)));
 */
export function label<T>(name: string, work: () => T): T {
  if (typeof name !== 'string' || name === '' || typeof work !== 'function') {
    const message = "label needs a name and a function. Call it as label('send invoices', () => sendInvoices()).";
    throw new LoopscopeError('LOOPSCOPE_BAD_OPTION', message);
  }
  const { onLabel } = hints();
  return onLabel ? onLabel(name.slice(0, MAX_NAME_LENGTH), work) : work();
}
