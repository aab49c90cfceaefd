import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { formatMs, formatPlace, packageOf } from '../../model/format.ts';
import type { Place, Samples } from '../../model/finding.ts';
import { type FlameBox, type FlameNode, flameTree, foldPlumbing, layOutFlame } from './flame-layout.ts';
import { ownerOf } from './owner.ts';

const ROW_REM = 1.65;

function nameOf({ place, folded }: FlameNode): string {
  if (!folded) return place ? place.function || '(anonymous)' : 'The whole stall';
  const owners = new Set(folded.map(({ file }) => packageOf(file) ?? 'Node'));
  return `${folded.length} frames of ${[...owners].join(', ')}`;
}

function neighbour(boxes: FlameBox[], node: FlameNode, key: string): FlameNode | undefined {
  const depth = boxes.find((box) => box.node === node)?.depth;
  const row = boxes.filter((box) => box.depth === depth).map((box) => box.node);
  if (key === 'ArrowUp') return node.parent;
  if (key === 'ArrowDown') return boxes.find((box) => box.node.parent === node)?.node;
  return row[row.indexOf(node) + (key === 'ArrowLeft' ? -1 : 1)];
}

type FlameProps = { samples: Samples; cwd: string; isFolded: boolean };

/** Give it a new `key` for other samples or another folding. */
export function Flame({ samples, cwd, isFolded }: FlameProps) {
  const root = useMemo(() => (isFolded ? foldPlumbing(flameTree(samples)) : flameTree(samples)), []);
  const [zoomed, setZoomed] = useState(root);
  const [current, setCurrent] = useState(root);
  const [hovered, setHovered] = useState<FlameNode>();
  const boxes = useMemo(() => layOutFlame(zoomed), [zoomed]);
  const where = (place: Place | null) => (place?.file ? formatPlace(place, cwd) : '');
  const weigh = (node: FlameNode) =>
    `${node.total} of ${root.total} samples, about ${formatMs(node.total * samples.intervalMs)}`;
  const described = hovered ?? current;

  // In a deep stack the frame that took the time is far below the root, so the graph opens there.
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const hottest = boxes.reduce((hot, box) => (box.node.self > hot.node.self ? box : hot));
    const view = scroller.current!;
    const frame = view.querySelectorAll('button')[boxes.indexOf(hottest)]!;
    view.scrollTop = frame.offsetTop + frame.offsetHeight * 2 - view.clientHeight;
  }, []);

  function move(event: KeyboardEvent & { currentTarget: HTMLElement }) {
    if (!event.key.startsWith('Arrow')) return;
    event.preventDefault();
    const next = neighbour(boxes, current, event.key);
    event.currentTarget.querySelectorAll('button')[boxes.findIndex(({ node }) => node === next)]?.focus();
  }

  return (
    <>
      <div class="flame-scroll" ref={scroller}>
        <div
          class="flame"
          role="group"
          aria-label="Flame graph. Arrow keys move between calls, and Enter zooms in."
          style={{ height: `${(boxes.at(-1)!.depth + 1) * ROW_REM}rem` }}
          onKeyDown={move}
          onPointerLeave={() => setHovered(undefined)}
        >
          {boxes.map(({ node, depth, left, width }) => (
            <button
              type="button"
              key={node.id}
              class={node.folded ? 'folded' : ownerOf(node.place)}
              style={{ top: `${depth * ROW_REM}rem`, left: `${left * 100}%`, width: `${width * 100}%` }}
              tabIndex={node === current ? 0 : -1}
              onFocus={() => {
                setCurrent(node);
                setHovered(undefined);
              }}
              onPointerMove={() => setHovered(node)}
              onClick={() => {
                setZoomed(node === zoomed ? root : node);
                setCurrent(node);
              }}
            >
              {nameOf(node)} <span>{where(node.place)}</span>
            </button>
          ))}
        </div>
      </div>
      <div class="row small">
        <p class="flame-readout" aria-live="polite">
          <b>{nameOf(described)}</b> {where(described.place)} <span class="muted">{weigh(described)}</span>
        </p>
        <ul class="flame-key row push">
          <li class="own">Your code</li>
          <li class="package">Packages</li>
          <li class="runtime">Node and V8</li>
        </ul>
      </div>
    </>
  );
}
