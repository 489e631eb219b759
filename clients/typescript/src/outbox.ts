import { BridgeError, NoResponseError, UnansweredError } from "./errors.ts";
import type { Accepted, JournalRecord, PiResponse } from "./protocol.ts";

interface Waiter<T> {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(error: Error): void;
}

function waiter<T>(): Waiter<T> {
  const made = {} as Waiter<T>;
  made.promise = new Promise<T>((resolve, reject) => Object.assign(made, { resolve, reject }));
  return made;
}

/** The operations that wait for the bridge's answer, in the order sent, and the commands that wait for Pi's. */
export class Outbox {
  readonly #operations = new Map<string, Waiter<Accepted> & { text: string }>();
  readonly #responses = new Map<string, Waiter<PiResponse>>();

  get waiting(): boolean {
    return this.#operations.size + this.#responses.size > 0;
  }

  unanswered(): string[] {
    return [...this.#operations.values()].map(({ text }) => text);
  }

  /** Calls `send` unless the key is in flight already: two answers under one key could not be told apart. */
  add(key: string, text: string, send: () => void): Promise<Accepted> {
    const earlier = this.#operations.get(key);
    if (earlier?.text === text) return earlier.promise;
    if (earlier) throw new BridgeError("key_reused", "another operation is in flight under this key", key);
    const operation = { ...waiter<Accepted>(), text };
    this.#operations.set(key, operation);
    send();
    return operation.promise;
  }

  expectResponse(key: string): Promise<PiResponse> {
    const response = waiter<PiResponse>();
    this.#responses.set(key, response);
    return response.promise;
  }

  accept(accepted: Accepted): void {
    take(this.#operations, accepted.key)?.resolve(accepted);
  }

  refuse(key: string, error: Error): void {
    take(this.#operations, key)?.reject(error);
    take(this.#responses, key)?.reject(error);
  }

  observe(record: JournalRecord): void {
    if (record.kind === "frame" && record.frame.type === "response") {
      take(this.#responses, record.key)?.resolve(record.frame as PiResponse);
    } else if (record.kind === "event" && record.event.type === "command_resolved") {
      take(this.#responses, record.event.key)?.reject(new NoResponseError(record.event.fate, record.event.message));
    } else if (record.kind === "event" && record.event.type === "frame_dropped") {
      take(this.#responses, record.event.key)?.reject(new NoResponseError("delivered", `its ${record.event.bytes} bytes are past the limit`));
    }
  }

  abandon(cause: Error): void {
    for (const key of [...this.#operations.keys(), ...this.#responses.keys()]) this.refuse(key, new UnansweredError(key, cause));
  }
}

function take<T>(from: Map<string, T>, key = ""): T | undefined {
  const value = from.get(key);
  from.delete(key);
  return value;
}
