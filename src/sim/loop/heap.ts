/** A binary heap that can remove or reorder any member, which queue libraries cannot. */
export class BinaryHeap<T extends { position: number }> {
  readonly members: T[] = [];
  readonly #isBefore: (a: T, b: T) => boolean;

  constructor(isBefore: (a: T, b: T) => boolean) {
    this.#isBefore = isBefore;
  }

  add(member: T): void {
    this.#raise(member, this.members.length);
  }

  remove(member: T): void {
    const last = this.members.pop()!;
    if (last === member) return;
    this.#raise(last, member.position);
    this.sink(last);
  }

  /** Restores the order after `member` became later. */
  sink(member: T): void {
    const { members } = this;
    let at = member.position;
    for (let child = 2 * at + 1; child < members.length; child = 2 * at + 1) {
      if (child + 1 < members.length && this.#isBefore(members[child + 1]!, members[child]!)) child++;
      if (!this.#isBefore(members[child]!, member)) break;
      this.#place(members[child]!, at);
      at = child;
    }
    this.#place(member, at);
  }

  #raise(member: T, from: number): void {
    let at = from;
    while (at > 0) {
      const parent = (at - 1) >> 1;
      if (!this.#isBefore(member, this.members[parent]!)) break;
      this.#place(this.members[parent]!, at);
      at = parent;
    }
    this.#place(member, at);
  }

  #place(member: T, at: number): void {
    this.members[at] = member;
    member.position = at;
  }
}
