import type { Finding } from '../../model/finding.ts';
import { bindingBehind } from '../../source/bindings.ts';
import { callNamed } from '../../source/line-calls.ts';
import { type Asker, handsOver } from './asker.ts';
import { type Blame, blameFor, placeOf, type LocatedFrame } from './culprit.ts';
import type { CauseHistory } from './history.ts';
import { callsLeadingTo } from './call-sites.ts';
import { familyOf, packagesIn } from './shares.ts';
import { hasApplication, heaviestGroup, isApplication, type Located } from './samples.ts';

/** The application's line that a stall is charged to. `step` is there when that line was on the stack. */
export type Charge = Asker & { step?: LocatedFrame; note?: string };

/** The innermost line of the application on the stack, and its call into a package or Node. */
function chargeOnStack({ steps, callees }: Blame): Charge | null {
  const at = steps.findLastIndex(({ source }) => isApplication(source));
  const step = steps[at];
  if (!step) return null;
  const inner = [...steps.slice(at + 1).map(({ source }) => source), ...callees];
  const text = step.source.text();
  const candidates = callsLeadingTo(step.source, inner);
  const written = candidates.find(({ line }) => step.exact && line === step.line);
  const call = written ? callNamed(text?.line(step.line) ?? '', written.name) : null;
  const isInPackage = at < steps.length - 1;
  if (isInPackage && handsOver(call)) return null;
  const likeliest = written ?? candidates[0];
  const imported = likeliest && text && bindingBehind(text, likeliest.path)?.module;
  const packages = inner.flatMap((source) => source.package ?? []);
  const called = packages.find((name) => name === imported) ?? packages[0] ?? null;
  return { place: placeOf(step), call, package: called, text, step };
}

/** The package that most of the samples entered first, or the one that it is a helper of. */
export function runningPackage(samples: readonly Located[]): string | null {
  const outermost = ({ sources }: Located) => sources.find((source) => source.package)?.package ?? null;
  const [sample] = heaviestGroup(samples.filter(outermost), outermost);
  const name = sample && outermost(sample);
  return name ? familyOf(name, packagesIn(samples)) : null;
}

type Clues = { blame: Blame | null; code: Located[]; asker: Asker | null; route: string | null; history: CauseHistory };

/** Prefers the stack, then the line that started the asynchronous work, then what other samples and stalls showed. */
export function chargeFor({ blame, code, asker, route, history }: Clues): Charge | null {
  const onStack = blame && chargeOnStack(blame);
  if (onStack) return onStack;
  const running = runningPackage(blame?.samples ?? []);
  const key = `${route}|${running}`;
  if (asker) {
    history.noteAsker(key, asker);
    return asker;
  }
  // V8 drops the root of a very deep stack, and a package can defer part of one call.
  const others = blameFor(code.filter(hasApplication));
  const beside = others && chargeOnStack(others);
  if (beside && running && beside.package === running) return { ...beside, step: undefined };
  const earlier = route && running ? history.onlyAsker(key) : null;
  return earlier && { ...earlier, note: 'The line is known from earlier stalls of this route in this package.' };
}

/** The lines that samples of one cause can fall on: the loop around its line, or the function if no line is known. */
export function linesAround({ source, line, exact }: LocatedFrame, isOwnTime: boolean): Finding['lines'] {
  const { outline } = source;
  if (!exact) return [source.line, Math.min(outline?.lastLine ?? source.line, source.text()?.lineCount ?? source.line)];
  const loop = isOwnTime ? outline?.loops.find((each) => line >= each.line && line <= each.endLine) : undefined;
  const awaits = loop && outline?.awaitLines.some((at) => at >= loop.line && at <= loop.endLine);
  return loop && !awaits && loop.endLine > loop.line ? [loop.line, loop.endLine] : undefined;
}
