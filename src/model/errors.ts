/** Every error that loopscope raises on purpose. `code` is stable; the message ends with the next step. */
export class LoopscopeError extends Error {
  override name = 'LoopscopeError';
  readonly code: `LOOPSCOPE_${string}`;

  constructor(code: `LOOPSCOPE_${string}`, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
