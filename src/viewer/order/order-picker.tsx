import { useMemo } from 'preact/hooks';
import type { DecidingChoice } from '../../model/parting.ts';
import type { Order } from '../../model/trace.ts';
import { Icon } from '../shared/icon.tsx';
import type { OrderData } from './data.ts';
import { orderName } from './words.ts';

const MOST_BUTTONS = 8;
const PREVIEW_LENGTH = 70;

/** An order's output from where it leaves the first one. */
function preview(orders: Order[], index: number): string {
  if (index === 0) return 'the ordinary schedule';
  const { stdout, exitCode } = orders[index]!;
  const at = stdout.findIndex((line, position) => line !== orders[0]!.stdout[position]);
  if (at < 0 && stdout.length === orders[0]!.stdout.length && exitCode === orders[0]!.exitCode)
    return 'differs on standard error';
  if (at < 0) return `${stdout.length} lines, exit code ${exitCode}`;
  const text = `${at > 0 ? '… ' : ''}${stdout.slice(at, at + 12).join(' / ')}`;
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text;
}

type PickerProps = {
  data: OrderData;
  own: number;
  other: number;
  choice: DecidingChoice | undefined;
  onPick: (index: number) => void;
  onCompare: (index: number) => void;
  onJump: () => void;
};

export function OrderPicker({ data, own, other, choice, onPick, onCompare, onJump }: PickerProps) {
  const { orders } = data.explanation;
  const { observed } = orders[own]!;
  const indexes = [...orders.keys()];
  const options = (among: number[], withPreview: boolean) =>
    among.map((index) => (
      <option key={index} value={index}>
        {orderName(data, index)}
        {withPreview && `: ${preview(orders, index)}`}
      </option>
    ));
  // There can be thousands, too many to build again at each step.
  const [all, others] = useMemo(
    () => [options(indexes, true), options(indexes.toSpliced(own, 1), false)],
    [own, orders],
  );
  const menu = (label: string, value: number, children: typeof all, onChange: (index: number) => void) => (
    <select aria-label={label} value={value} onChange={({ currentTarget }) => onChange(Number(currentTarget.value))}>
      {children}
    </select>
  );
  return (
    <div class="row orders" role="group" aria-label="Orders">
      {orders.length > MOST_BUTTONS ? (
        menu('Order', own, all, onPick)
      ) : (
        <div class="row numbers">
          {indexes.map((index) => (
            <button
              type="button"
              key={index}
              aria-label={orderName(data, index)}
              title={data.race ? undefined : preview(orders, index)}
              aria-pressed={index === own}
              onClick={() => onPick(index)}
            >
              {index === 0 || orders.length <= 3 ? orderName(data, index) : index + 1}
            </button>
          ))}
        </div>
      )}
      <button type="button" class="jump" onClick={onJump}>
        <Icon name="fork" /> Jump to where it parts from {orders.length === 2 && orderName(data, other).toLowerCase()}
      </button>
      {orders.length > 2 && menu('Other order', other, others, onCompare)}
      <p class="small choice">
        {choice && (
          <>
            <span class="muted">Decided by:</span> {choice.question} <span class="muted">Here:</span>{' '}
            <b>{choice.answer}</b>. <span class="muted">{orderName(data, other)}:</span> <b>{choice.otherAnswer}</b>.
          </>
        )}
        {observed !== undefined && <span class="muted"> Real runs that gave this order: {observed}.</span>}
      </p>
    </div>
  );
}
