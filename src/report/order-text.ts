// The terminal form of `explain`.
import { basename } from 'node:path';
import { printable } from '../model/format.ts';
import { latencyText } from '../model/latency.ts';
import { withoutInternalJobs } from '../model/internal-jobs.ts';
import { fileAndLine, originOf } from '../model/item-name.ts';
import { partingOf } from '../model/parting.ts';
import type { Verdict } from '../model/prediction.ts';
import { type Explanation, itemAt, type Order, type Step, type Trace } from '../model/trace.ts';
import { readSource, SourceText } from '../source/text.ts';
import type { Paint } from './terminal-text.ts';

export interface OrderTextOptions {
  readonly paint: Paint;
  /** Leave nothing out. */
  readonly full: boolean;
  /** Give the rule behind each step. */
  readonly why: boolean;
}

export const TRACED_ORDERS = 6;
const LISTED_ORDERS = 24;
const HEAD = 45;
const ENDLESS_HEAD = 10;
const TAIL = 15;
const LINE_LENGTH = 240;
const NOTES_PER_KIND = 5;

const count = (n: number, noun: string) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
const ms = (value: number) => `${Number(value.toFixed(1))} ms`;

function group<T extends { step: number }>(list: readonly T[]): Map<number, T[]> {
  const groups = new Map<number, T[]>();
  for (const each of list) if (!groups.get(each.step)?.push(each)) groups.set(each.step, [each]);
  return groups;
}

class OrderText {
  readonly #explanation: Explanation;
  readonly #options: OrderTextOptions;
  readonly #paint: Paint;
  /** The order at hand repeats itself, so its beginning says it all. */
  #isEndless = false;

  constructor(explanation: Explanation, options: OrderTextOptions) {
    this.#explanation = explanation;
    this.#options = options;
    this.#paint = options.paint;
  }

  *lines(): Generator<string> {
    const { orders } = this.#explanation;
    yield this.#paint('bold', this.#headline());
    const isListed = (order: Order, index: number) =>
      this.#options.full || index < LISTED_ORDERS || (order.problem && order.trace.steps.length > 0);
    for (const [index, order] of orders.entries()) if (isListed(order, index)) yield* this.#order(order, index);
    const unlisted = orders.length - orders.filter(isListed).length;
    if (unlisted > 0) yield `\n${count(unlisted, 'more order')} not shown. --full lists them all.`;
    yield '';
    yield* this.#footer();
  }

  #headline(): string {
    const { script, orders, complete, nodeVersion } = this.#explanation;
    const name = printable(basename(script));
    if (orders.length === 1 && orders[0]!.problem) return `${name} did not run to its end on Node ${nodeVersion}.`;
    const outputs = `${complete ? '' : 'at least '}${count(orders.length, 'possible output')}`;
    return `${name} has ${outputs} on Node ${nodeVersion}.`;
  }

  *#order(order: Order, index: number): Generator<string> {
    this.#isEndless = order.problem !== undefined && order.trace.omittedSteps > 0;
    const paint = this.#paint;
    const { orders, verification } = this.#explanation;
    const remarks = [
      index === 0 && orders.length > 1 && 'the ordinary schedule',
      order.exitCode !== 0 && !order.problem && `exit code ${order.exitCode}`,
      verification && `seen in ${order.observed} of ${count(verification.runs, 'real run')}`,
    ].filter(Boolean);
    const title = orders.length > 1 ? `Order ${index + 1}` : order.problem ? 'Output so far' : 'Output';
    yield `\n${paint(['bold', 'cyan'], title)}${remarks.length > 0 ? paint('dim', ` (${remarks.join(', ')})`) : ''}`;
    if (order.stdout.length === 0) yield paint('dim', '  (nothing)');
    yield* this.#shorten(order.stdout, 'line', (line) => [`  ${this.#clip(line)}`]);
    const from = order.parting?.from ?? 0;
    const choice = index > 0 && (order.parting ?? partingOf(order.trace, orders[from]!.trace).choice);
    if (choice) {
      const { question, answer, otherAnswer } = choice;
      yield `\n  ${paint('yellow', 'Decided by:')} ${printable(question)}`;
      yield `  Here: ${printable(answer)}. In order ${from + 1}: ${printable(otherAnswer)}.`;
    }
    if (order.trace.steps.length > 0)
      yield* this.#trace(this.#options.full ? order.trace : withoutInternalJobs(order.trace));
    else yield* this.#errorLines(order.stderr);
  }

  *#trace(trace: Trace): Generator<string> {
    const paint = this.#paint;
    const printed = group(trace.output);
    const departures = group(trace.decisions.filter(({ ordinaryAnswer }) => ordinaryAnswer !== undefined));
    const timeWidth = Math.max(4, ms(trace.steps.at(-1)!.timeMs).length + 2);
    const row = (iteration: string, time: string, where: string) =>
      `  ${iteration.padStart(9)}  ${time.padStart(timeWidth)}  ${where.padEnd(11)}  `;
    const margin = row('', '', '');
    yield paint('dim', `\n${row('iteration', 'time', 'phase')}callback and the line that scheduled it`);
    yield* this.#shorten(trace.steps, 'step', (step, index) => [
      ...(departures.get(index) ?? []).map(
        ({ question, answer }) => margin + paint('yellow', printable(`? ${question} ${answer}`)),
      ),
      paint('dim', row(String(step.iteration), ms(step.timeMs), queueOf(trace, step))) + this.#step(trace, step),
      ...(this.#options.why && step.item !== undefined
        ? [margin + paint('dim', `  ${printable(trace.texts[step.why]!)}`)]
        : []),
      ...this.#shorten(printed.get(index) ?? [], 'line', ({ stream, text }) => [
        margin +
          paint(stream === 'stdout' ? 'green' : 'red', `  ${stream === 'stdout' ? '>' : '!'} ${this.#clip(text)}`),
      ]),
    ]);
    if (trace.omittedSteps > 0) yield paint('dim', `  ${count(trace.omittedSteps, 'further step')} ran unrecorded.`);
    yield* this.#notes(trace);
  }

  #step(trace: Trace, step: Step): string {
    const { items, texts } = trace;
    const item = items[step.item ?? -1];
    if (!item) {
      const cause = texts[step.why]!.replace(/^.*? until /, '').replace(/\.$/, '');
      return this.#paint('dim', `waited ${ms(step.waitedMs ?? 0)}, until ${printable(cause)}`);
    }
    const origin = printable(originOf(trace, item));
    const event = step.event !== undefined && step.event !== item.label ? `, emitting ${texts[step.event]}` : '';
    return `${printable(texts[item.label]! + event)}${origin && this.#paint('dim', `  ${origin}`)}`;
  }

  *#notes({ notes }: Trace): Generator<string> {
    const titles = {
      'late-timer': 'Late timer:',
      'pool-wait': 'Pool wait:',
      starvation: 'Starvation:',
      unsettled: 'Never resumed:',
    };
    if (notes.length > 0) yield '';
    for (const [kind, title] of Object.entries(titles)) {
      const texts = notes.filter((note) => note.kind === kind).map(({ text }) => text);
      const shown = this.#options.full ? texts : [...new Set(texts)].slice(0, NOTES_PER_KIND);
      for (const text of shown) yield `  ${this.#paint('magenta', title)} ${printable(text)}`;
      if (texts.length > shown.length) yield `  And ${texts.length - shown.length} more like that.`;
    }
  }

  *#footer(): Generator<string> {
    const { complete, bound, schedules, stallMs, latencies = {}, verification, orders } = this.#explanation;
    const io = Object.entries(latencies).map(([kind, range]) => `${kind} takes ${latencyText(range)}`);
    const assumption = `It assumes ${io.length > 0 ? `that ${new Intl.ListFormat('en').format(io)} (--latency), and ` : ''}that nothing else holds the process up for more than about ${stallMs + 1} ms (--stall).`;
    if (complete)
      yield this.#paint('dim', `The search was complete, in ${count(schedules, 'schedule')}. ${assumption}`);
    else if (orders.length > 1 || !orders[0]!.problem) {
      yield this.#paint('yellow', `There may be more outputs: ${bound}.`);
    }
    if (!verification) return;
    if (verification.missing.length === 0) yield `All ${count(verification.runs, 'real run')} gave a listed output.`;
    for (const { stdout, stderr, exitCode, observed } of verification.missing.slice(0, TRACED_ORDERS)) {
      const title = `Not listed, but seen in ${observed} of ${count(verification.runs, 'real run')} (exit code ${exitCode}):`;
      yield `\n${this.#paint(['bold', 'red'], title)}`;
      yield* this.#shorten(stdout, 'line', (line) => [`  ${this.#clip(line)}`]);
      yield* this.#errorLines(stderr);
    }
  }

  #errorLines(stderr: string[]): string[] {
    return stderr.slice(0, TAIL).map((line) => this.#paint('red', `  ${this.#clip(line)}`));
  }

  #clip(line: string): string {
    return printable(this.#options.full || line.length <= LINE_LENGTH ? line : `${line.slice(0, LINE_LENGTH)}…`);
  }

  /** The head and the tail of a long list. */
  *#shorten<T>(list: readonly T[], noun: string, render: (each: T, index: number) => string[]): Generator<string> {
    const [head, tail] = this.#isEndless ? [ENDLESS_HEAD, 1] : [HEAD, TAIL];
    const skipped = this.#options.full ? 0 : list.length - head - tail;
    for (let index = 0; index < list.length; index++) {
      if (index === head && skipped > 1) {
        yield this.#paint('dim', `  … ${count(skipped, noun)} left out (--full shows them) …`);
        index += skipped;
      }
      yield* render(list[index]!, index);
    }
  }
}

function queueOf({ items }: Trace, { item, phase }: Step): string {
  const kind = items[item ?? -1]?.kind;
  return kind === 'tick' || kind === 'microtask' || kind === 'event' ? `  ${kind}` : phase;
}

export const orderText = (explanation: Explanation, options: OrderTextOptions): string =>
  `${[...new OrderText(explanation, options).lines()].join('\n').trimEnd()}\n`;

export function problemText({ code, message, site }: NonNullable<Order['problem']>): string {
  const lines = [`loopscope: ${site ? `${printable(fileAndLine(site))}: ` : ''}${printable(message)} [${code}]`];
  const source = site && readSource(site.file);
  if (site && source) {
    const { firstLine, lines: excerpt } = new SourceText(source).excerpt(site);
    const numbered = (text: string, line: number) =>
      `${line === site.line ? '>' : ' '}${String(line).padStart(5)} | ${printable(text)}`;
    lines.push(...excerpt.map((text, index) => numbered(text, firstLine + index)));
  }
  return `${lines.join('\n')}\n`;
}

export function verdictText(
  { orders, complete }: Explanation,
  { verdict, order, mistake }: Verdict,
  paint: Paint,
): string {
  if (verdict === 'always')
    return `${paint(['bold', 'green'], 'Always.')} That is the only output that the script can give.\n`;
  if (!mistake) {
    const other = orders.find(({ parting }, index) => parting && (index === order || parting.from === order));
    const choice = other ? ` It depends on this: ${printable(other.parting!.question)}` : '';
    const rest = complete ? `of ${orders.length}` : 'and there may be more';
    return `${paint(['bold', 'yellow'], 'Sometimes.')} That is order ${order + 1} ${rest}.${choice}\n`;
  }
  const { line, predicted, actual, rule, step } = mistake;
  const { trace } = orders[order]!;
  const item = itemAt(trace, step ?? -1);
  const origin = item && originOf(trace, item);
  const quoted = (text: string) => `"${printable(text)}"`;
  const lines = [
    `${paint(['bold', 'red'], verdict === 'never' ? 'Never.' : 'Not found, though there may be more orders.')} The first wrong line is line ${line + 1}.`,
    predicted === undefined ? '  Your prediction ends there.' : `  You predicted ${quoted(predicted)}.`,
    actual === undefined
      ? '  The script prints nothing more.'
      : `  The script prints ${quoted(actual)}${item ? `, from ${printable(trace.texts[item.label]!)}` : ''}${origin ? ` at ${printable(origin)}` : ''}.`,
    ...(rule ? [`  The rule: ${printable(rule)}`] : []),
  ];
  return `${lines.join('\n')}\n`;
}
