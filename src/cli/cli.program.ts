#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { LoopscopeError } from '../model/errors.ts';
import { printable } from '../model/format.ts';
import { addAttachCommand } from './attach.ts';
import { addExplainCommand } from './explain.ts';
import { addLearnCommand } from './learn.ts';
import { addReportCommand } from './report.ts';
import { addRunCommand } from './run.ts';
import { addTestCommand } from './test.ts';

const USAGE_ERROR = 2;

function usageLine(commandersText: string): string {
  const problem = printable(commandersText.replace(/^error: |\.?\s*$/g, '').replaceAll('\n', ' '));
  return `loopscope: ${problem}. See --help. [LOOPSCOPE_USAGE]\n`;
}

const program = new Command('loopscope')
  .description('Find the line that blocks the Node.js event loop, and see every order a program can run in.')
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(usageLine(text)) });

addRunCommand(program);
addAttachCommand(program);
addReportCommand(program);
addExplainCommand(program);
addLearnCommand(program);
addTestCommand(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  } else if (error instanceof LoopscopeError) {
    process.stderr.write(`loopscope: ${printable(error.message)} [${error.code}]\n`);
    process.exitCode = USAGE_ERROR;
  } else {
    throw error;
  }
});
