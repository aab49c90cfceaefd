import { LoopscopeError } from '../../model/errors.ts';

/** For a release of Node whose internals are not what the model expects. `finding` says how they differ. */
export const unsupportedNode = (finding: string, cause?: unknown): LoopscopeError =>
  new LoopscopeError(
    'LOOPSCOPE_UNSUPPORTED_NODE',
    `The model of the event loop does not fit Node ${process.versions.node}: ${finding}. Update loopscope, or use an earlier Node.`,
    { cause },
  );
