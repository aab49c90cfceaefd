import Module from 'node:module';

type Load = (this: unknown, request: string, ...rest: unknown[]) => unknown;

/** Has `require` give `change(exports)` for each request that matches. */
export function onRequire<Exports>(pattern: RegExp, change: (exports: Exports) => unknown): void {
  const loader = Module as unknown as { _load: Load };
  const load = loader._load;
  loader._load = function (request, ...rest) {
    const exports = load.call(this, request, ...rest);
    return pattern.test(request) ? change(exports as Exports) : exports;
  };
}
