const matrixOf = (capacity: number) => new Float64Array(capacity * capacity);

/** All that is known about the differences between some unknown whole numbers: a difference bound matrix. */
export class Bounds {
  /** The slots in use. */
  slots: number[] = [];
  capacity: number;
  #most: Float64Array;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.#most = matrixOf(capacity);
  }

  /** The greatest that `a - b` can be. */
  most(a: number, b: number): number {
    return this.#most[a * this.capacity + b]!;
  }

  /** A slot for a number of which nothing is known yet. */
  add(): number {
    const { slots } = this;
    let slot = 0;
    while (slots.includes(slot)) slot++;
    if (slot === this.capacity) this.#grow();
    const { capacity } = this;
    for (const other of slots) this.#most[slot * capacity + other] = this.#most[other * capacity + slot] = Infinity;
    this.#most[slot * capacity + slot] = 0;
    slots.push(slot);
    return slot;
  }

  #grow(): void {
    const [capacity, before] = [this.capacity, this.#most];
    this.capacity *= 2;
    this.#most = matrixOf(this.capacity);
    for (const a of this.slots)
      for (const b of this.slots) this.#most[a * this.capacity + b] = before[a * capacity + b]!;
  }

  allows(a: number, b: number, most: number): boolean {
    return most + this.most(b, a) >= 0;
  }

  /** Learns that `a - b <= most`, and all that follows. What contradicts earlier knowledge is ignored. */
  limit(a: number, b: number, most: number): void {
    if (most >= this.most(a, b) || !this.allows(a, b, most)) return;
    const { capacity, slots } = this;
    const matrix = this.#most;
    for (const from of slots) {
      const toB = matrix[from * capacity + a]! + most;
      if (toB >= matrix[from * capacity + b]!) continue;
      for (const to of slots) {
        const through = toB + matrix[b * capacity + to]!;
        if (through < matrix[from * capacity + to]!) matrix[from * capacity + to] = through;
      }
    }
  }
}
