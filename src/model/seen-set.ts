const FIRST_SLOTS = 1 << 10;
/** 32 MB, which holds three million keys. */
const MAX_SLOTS = 1 << 22;
const MAX_LOAD = 0.75;

/** Two 32-bit multiplicative hashes, folded into the 53 bits that a number holds. It is never 0. */
function hashOf(key: string): number {
  let [high, low] = [0x811c9dc5, 0x9e3779b9];
  for (let index = 0; index < key.length; index++) {
    high = Math.imul(high ^ key.charCodeAt(index), 0x01000193);
    low = Math.imul(low ^ key.charCodeAt(index), 0x85ebca6b);
    low ^= low >>> 15;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}

/** Remembers keys by their hashes, in bounded memory. Once it is full, further keys always count as new. */
export class SeenSet {
  #slots = new Float64Array(FIRST_SLOTS);
  #size = 0;

  /** Whether the key is new. */
  add(key: string): boolean {
    const hash = hashOf(key);
    const slot = this.#slotFor(hash);
    if (this.#slots[slot] === hash) return false;
    if (this.#size >= MAX_SLOTS * MAX_LOAD) return true;
    this.#slots[slot] = hash;
    if (++this.#size >= this.#slots.length * MAX_LOAD && this.#slots.length < MAX_SLOTS) this.#grow();
    return true;
  }

  #slotFor(hash: number): number {
    let slot = hash % this.#slots.length;
    while (this.#slots[slot] !== 0 && this.#slots[slot] !== hash) slot = (slot + 1) % this.#slots.length;
    return slot;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Float64Array(old.length * 4);
    for (const hash of old) if (hash !== 0) this.#slots[this.#slotFor(hash)] = hash;
  }
}
