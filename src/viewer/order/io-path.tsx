import type { Item } from '../../model/trace.ts';
import type { OrderData } from './data.ts';
import type { StepState } from './moment.ts';
import { whereQueued } from './words.ts';

type Station = [name: string, detail: string];

function stationsOutside({ kind, thread }: Item): Station[] | undefined {
  switch (kind) {
    case 'pool':
      return [
        ['libuv', 'queued a job'],
        [thread === undefined ? 'Pool' : `Pool thread\u00a0${thread + 1}`, 'did the work'],
      ];
    case 'kernel':
      return [
        ['libuv', 'watched for it'],
        ['Kernel', 'said it was ready'],
      ];
    case 'pending':
      return [
        ['libuv', 'tried at once'],
        ['Kernel', 'answered at once'],
      ];
    default:
      return undefined;
  }
}

/** Where an I/O request went between the call and its callback. */
export function IoPath({ moment: { running, trace, step }, data }: { moment: StepState; data: OrderData }) {
  const outside = running && stationsOutside(running);
  if (!outside) return null;
  const stations: Station[] = [
    ['JavaScript', `asked, ${whereQueued(running, trace, data) || `step ${running.queuedAt + 1}`}`],
    ['Node', 'passed it on'],
    ...outside,
    ['Back', `in ${step.phase}, via Node`],
  ];
  return (
    <ol class="io-path" aria-label="Path of this I/O">
      {stations.map(([name, detail]) => (
        <li key={name}>
          <b>{name}</b> <span class="muted">{detail}</span>
        </li>
      ))}
    </ol>
  );
}
