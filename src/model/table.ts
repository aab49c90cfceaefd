/** A list that holds each distinct value once, so that data can refer to it by index. */
export class Table<Value> {
  readonly values: Value[] = [];
  readonly #indexOfKey = new Map<string, number>();

  indexOf(value: Value): number {
    const key = typeof value === 'string' ? value : JSON.stringify(value);
    let index = this.#indexOfKey.get(key);
    if (index === undefined) {
      index = this.values.push(value) - 1;
      this.#indexOfKey.set(key, index);
    }
    return index;
  }
}
