import { type Command, InvalidArgumentError } from 'commander';
import { findScript } from '../explain/plan.ts';
import { readFollowed } from '../learn/followed-file.ts';
import { openBrowser } from '../learn/open-browser.ts';
import { LearnServer } from '../learn/server.ts';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { printable } from '../model/format.ts';

/** A browser stores progress for each port apart, so it is the same one each time. */
const USUAL_PORT = 5667;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

type Options = { port?: number; open: boolean };

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 0 to 65535.');
}

async function listen(server: LearnServer, port: number | undefined): Promise<string> {
  try {
    return await server.listen(port ?? USUAL_PORT);
  } catch (cause) {
    if (port !== undefined) {
      const message = `Cannot listen on port ${port} (${messageOf(cause)}). Choose another with --port.`;
      throw new LoopscopeError('LOOPSCOPE_LEARN_PORT', message, { cause });
    }
    console.error(
      `Port ${USUAL_PORT} is taken, so this page is on another, where your browser keeps separate progress.`,
    );
    return listen(server, 0);
  }
}

async function learn(name: string | undefined, options: Options): Promise<void> {
  const script = name === undefined ? undefined : findScript(name);
  if (script) readFollowed(script);
  const server = new LearnServer(script);
  const address = await listen(server, options.port);
  const removeLink = options.open && process.stdout.isTTY ? openBrowser(address) : undefined;
  for (const signal of SIGNALS) {
    process.once(signal, () => {
      server.close();
      removeLink?.();
      process.kill(process.pid, signal);
    });
  }
  const subject = script ? `Following ${printable(script)}` : 'The course and the editor are';
  console.log(`${subject} at\n\n  ${address}\n`);
  console.log('Keep that address to yourself: whoever has it can run code as you. Press Ctrl-C to stop.');
}

export function addLearnCommand(program: Command): void {
  program
    .command('learn')
    .description('open a page where you type code and watch it run, with a course on the event loop')
    .argument('[script]', 'a JavaScript or TypeScript file to follow as it is saved')
    .option(
      '--port <port>',
      `the port on 127.0.0.1 (default: ${USUAL_PORT}, or a free one if that is taken)`,
      parsePort,
    )
    .option('--no-open', 'print the address, and open no browser')
    .action(learn);
}
