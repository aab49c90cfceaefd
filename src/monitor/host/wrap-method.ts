type Methods = Record<string, ((...args: unknown[]) => unknown) | undefined>;

/** Runs `around` in place of a method, if there is one. Returns a function that undoes it. */
export function wrapMethod(
  owner: object,
  name: string,
  around: (call: () => unknown, args: unknown[]) => unknown,
): () => void {
  const methods = owner as Methods;
  const original = methods[name];
  if (!original) return () => {};
  let isActive = true;
  const wrapper = function (this: unknown, ...args: unknown[]) {
    return isActive ? around(() => original.apply(this, args), args) : original.apply(this, args);
  };
  Reflect.set(methods, name, wrapper);
  return () => {
    // Someone may have wrapped the wrapper since, and then it has to stay.
    isActive = false;
    if (methods[name] === wrapper) methods[name] = original;
  };
}
