import { boundThis } from './inspector.ts';

const owners = new WeakMap<object, unknown>();

/** The object whose bound method this listener is. */
export function ownerOfListener(listener: object): unknown {
  if (!owners.has(listener)) owners.set(listener, boundThis(listener));
  return owners.get(listener);
}
