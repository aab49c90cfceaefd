const list = (process as unknown as { moduleLoadList?: string[] }).moduleLoadList ?? [];

/** Asks without loading it. `name` is as in `require`, without `node:`. */
export const hasLoadedBuiltIn = (name: string): boolean => list.includes(`NativeModule ${name}`);

/**
 * Calls `onLoad` for each native binding that Node has loaded, and as it loads any other. `require`, `import` and
 * globals all add to this one list.
 */
export function watchBindings(onLoad: (name: string) => void): () => void {
  const onEntry = (entry: unknown) => {
    const [, name] = /^Internal Binding (.*)/.exec(String(entry)) ?? [];
    if (name) onLoad(name);
  };
  list.forEach(onEntry);
  const prototype = Object.getPrototypeOf(list) as object;
  const set: ProxyHandler<object>['set'] = (target, key, value, receiver) => {
    const isSet = Reflect.set(target, key, value, receiver);
    onEntry(value);
    return isSet;
  };
  Object.setPrototypeOf(list, new Proxy(Object.create(prototype) as object, { set }));
  return () => void Object.setPrototypeOf(list, prototype);
}

/** The paths of the CommonJS modules and add-ons that have been loaded. Node has no such list for ES modules. */
export function requiredFiles(): string[] {
  const { _cache } = process.getBuiltinModule('node:module') as { _cache?: object };
  return Object.keys(_cache ?? {});
}
