import type { OrderData } from './data.ts';
import type { StepState } from './moment.ts';
import { formatSite } from './words.ts';

export function CallStack({ moment: { stack, running, trace }, data }: { moment: StepState; data: OrderData }) {
  return (
    <div class="call-stack">
      <h2 class="label">Call stack</h2>
      <ol class="small">
        {stack.map((site, depth) => (
          <li key={depth}>
            <b>{site.function || '(anonymous)'}</b> <span class="muted">{formatSite(site, data)}</span>
          </li>
        ))}
        <li class="base muted">{running ? `Node: ${trace.texts[running.label]}` : 'Empty: no JavaScript runs'}</li>
      </ol>
    </div>
  );
}
