import type { Place, Samples } from '../../model/finding.ts';
import { ownerOf } from './owner.ts';

export type FlameNode = {
  id: number;
  place: Place | null;
  total: number;
  self: number;
  parent?: FlameNode;
  children: FlameNode[];
  /** The calls that this node stands for, if it is folded. */
  folded?: Place[];
};
export type FlameBox = { node: FlameNode; depth: number; left: number; width: number };

/** Anything narrower is under a pixel or two. Zooming in on its parent shows it. */
const NARROWEST = 0.002;
const FEWEST_TO_FOLD = 3;

/** The call tree with its sample counts, widest call first, under a root that stands for the whole stall. */
export function flameTree({ frames, ticks }: Samples): FlameNode {
  const root: FlameNode = { id: -1, place: null, total: 0, self: 0, children: [] };
  const nodes: FlameNode[] = [];
  for (const place of frames)
    nodes.push({ id: nodes.length, place, total: 0, self: 0, parent: nodes[place.parent] ?? root, children: [] });
  for (const tick of ticks) (nodes[tick] ?? root).self++;
  for (const node of [...nodes.toReversed(), root]) {
    node.total += node.self;
    node.children.sort((a, b) => b.total - a.total);
    if (!node.parent || node.total === 0) continue;
    node.parent.total += node.total;
    node.parent.children.push(node);
  }
  return root;
}

const onlyPassesOn = ({ place, self, children }: FlameNode) =>
  self === 0 && children.length === 1 && ownerOf(place) !== 'own';

/** Folds each run of frames, outside the application, that only pass a call on. A framework can have dozens. */
export function foldPlumbing(root: FlameNode): FlameNode {
  const open = [...root.children];
  for (const node of open) {
    const run: Place[] = [];
    let end = node;
    for (; onlyPassesOn(end); end = end.children[0]!) run.push(end.place!);
    if (run.length >= FEWEST_TO_FOLD) {
      Object.assign(node, { place: null, folded: run, children: [end] });
      end.parent = node;
    }
    open.push(...node.children);
  }
  return root;
}

/** Boxes for `focus` at full width, with its callers above and its calls below. Positions run from 0 to 1. */
export function layOutFlame(focus: FlameNode): FlameBox[] {
  const callers: FlameNode[] = [];
  for (let node = focus.parent; node; node = node.parent) callers.push(node);
  const boxes = callers.reverse().map((node, depth) => ({ node, depth, left: 0, width: 1 }));
  const open = [{ node: focus, depth: callers.length, left: 0, width: 1 }];
  for (const box of open) {
    let { left } = box;
    for (const node of box.node.children) {
      const width = node.total / focus.total;
      if (width >= NARROWEST) open.push({ node, depth: box.depth + 1, left, width });
      left += width;
    }
  }
  return [...boxes, ...open];
}
