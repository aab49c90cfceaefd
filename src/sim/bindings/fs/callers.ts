/** Enough for the frames of the bindings and a few of Node's. */
const FRAME_COUNT = 20;

/** The stack below the bindings' own frames, without the async frames that merely wait. */
function callers(count: number): NodeJS.CallSite[] {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = count;
  Error.prepareStackTrace = (_, frames) => frames;
  const frames = new Error().stack as unknown as NodeJS.CallSite[];
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const ownFile = frames[0]?.getFileName();
  return frames.filter((frame) => !frame.isAsync() && frame.getFileName() && frame.getFileName() !== ownFile);
}

const isNodes = (frame: NodeJS.CallSite) => frame.getFileName()!.startsWith('node:');

/** Whether Node itself asks for this trip, as the next step of a call such as `rm`. */
export const isAskedByNode = (): boolean => callers(FRAME_COUNT).every(isNodes);

/** For an `open` in progress: the call that will use the file and close it again without running the user's code. */
export function wholeFileCaller(): string | undefined {
  const caller = callers(FRAME_COUNT / 2).find((frame) => !isNodes(frame) || frame.getFunctionName() !== 'open');
  const name = caller && isNodes(caller) ? caller.getFunctionName() : undefined;
  return name === 'readFile' || name === 'writeFile' ? name : undefined;
}
