/**
 * Reads a property of a request or a response. Express gives each one a new prototype, and so a new hidden class. An
 * ordinary read then misses V8's inline cache every time, which costs ten times as much as having no cache.
 */
export const readField: <Target extends object, Key extends keyof Target>(target: Target, key: Key) => Target[Key] =
  Reflect.get;
