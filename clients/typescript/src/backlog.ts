import type { JournalRecord } from "./protocol.ts";

interface Link {
  record: JournalRecord;
  bytes: number;
  next?: Link;
}

/** The records that have arrived and that the program has not taken yet. */
export class Backlog {
  bytes = 0;
  #head: Link | undefined;
  #tail: Link | undefined;

  push(record: JournalRecord, bytes: number): void {
    const link = { record, bytes };
    if (this.#tail) this.#tail.next = link;
    else this.#head = link;
    this.#tail = link;
    this.bytes += bytes;
  }

  take(): JournalRecord | undefined {
    const link = this.#head;
    if (!link) return undefined;
    this.#head = link.next;
    if (!this.#head) this.#tail = undefined;
    this.bytes -= link.bytes;
    return link.record;
  }
}
