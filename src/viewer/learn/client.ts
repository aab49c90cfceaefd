import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Reply, Script, LearnTask } from '../../learn/protocol.ts';

const GONE: Reply = {
  type: 'failure',
  message:
    'The command has stopped. Start loopscope learn again, and open the address that it prints. Your edits are kept.',
};

/** Calls `onReply` for each line of the answer, until `signal` is aborted. A failure of any kind is a reply too. */
export async function ask(
  route: string,
  script: Script | undefined,
  signal: AbortSignal,
  onReply: (reply: Reply) => void,
) {
  try {
    const response = await fetch(route, { signal, ...(script && { method: 'POST', body: JSON.stringify(script) }) });
    if (!response.ok) {
      const [, message = '', code = ''] = /^(.*) \[(\w+)\]$/m.exec(await response.text()) ?? [];
      return onReply({ type: 'failure', code, message });
    }
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = '';
    for (let chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
      const lines = chunk.value.split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop()!;
      for (const line of lines) onReply(JSON.parse(line) as Reply);
    }
  } catch {
    if (!signal.aborted) onReply(GONE);
  }
}

/** How long typing must pause before a script is run. A real run takes longer, and is started less eagerly. */
const PAUSE_MS: Record<LearnTask, number> = { explain: 80, verify: 0, run: 700 };

/**
 * Has the server do `task` whenever the script or `attempt` changes, and cancels what it was doing before. Returns a
 * line on its progress for as long as it is at work.
 */
export function useTask(task: LearnTask | undefined, script: Script, attempt: number, onReply: (reply: Reply) => void) {
  const [progress, setProgress] = useState<string>();
  const listener = useRef(onReply);
  listener.current = onReply;
  const lastSource = useRef(script.source);
  useLayoutEffect(() => {
    const isEdit = lastSource.current !== script.source;
    lastSource.current = script.source;
    setProgress(task && 'Running');
    if (!task) return undefined;
    const controller = new AbortController();
    async function start(wanted: LearnTask) {
      await ask(wanted, script, controller.signal, (reply) =>
        reply.type === 'progress' ? setProgress(reply.text) : listener.current(reply),
      );
      if (!controller.signal.aborted) setProgress(undefined);
    }
    const timer = setTimeout(() => void start(task), isEdit ? PAUSE_MS[task] : 0);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [task, script.name, script.source, attempt]);
  return progress;
}

/** Tells `onReply` the followed file's text, now and after each save. */
export function useFollowedFile(isFollowed: boolean, onReply: (reply: Reply) => void): void {
  const listener = useRef(onReply);
  listener.current = onReply;
  useEffect(() => {
    if (!isFollowed) return undefined;
    const controller = new AbortController();
    void ask('file', undefined, controller.signal, (reply) => listener.current(reply));
    return () => controller.abort();
  }, []);
}
