// The extension's SQL functions, as methods. index.d.ts says what each does.

/** @import * as api from "./index.js" */

import { EventEmitter } from "node:events";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/**
 * @typedef {{ result: api.Result, error?: { code: api.Code, message: string } }} Outcome
 * @typedef {{ job: number } & (
 *   | { event: "progress", done: number, total: number }
 *   | { event: "changed", tables: string[] }
 *   | { event: "warning", message: string }
 *   | { event: "synced" | "done" } & Outcome
 * )} Event
 */

// The milliseconds between two reads of a job's events.
const syncPoll = 5;
const watchPoll = 100;

const suffix = process.platform === "win32" ? "dll" : process.platform === "darwin" ? "dylib" : "so";

export const libraryPath = fileURLToPath(new URL(`satchel.${suffix}`, import.meta.url));

/** @implements {api.SatchelError} */
export class SatchelError extends Error {
  /** @param {api.Code} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.name = "SatchelError";
    this.code = code;
  }
}

/** @type {typeof api.load} */
export function load(db) {
  withCodedErrors(() => db.loadExtension(libraryPath));
  return new Node(db);
}

/** @template T @param {() => T} call @returns {T} */
function withCodedErrors(call) {
  try {
    return call();
  } catch (error) {
    const found = /satchel: ([a-z_]+): (.*)/s.exec(String(error));
    throw found ? new SatchelError(/** @type {api.Code} */ (found[1]), found[2]) : error;
  }
}

/** @param {Outcome} outcome @returns {SatchelError | undefined} */
function errorOf({ error }) {
  return error && new SatchelError(error.code, error.message);
}

/** @extends {EventEmitter<api.Events>} @implements {api.Node} */
class Node extends EventEmitter {
  /** @type {api.Database} */
  #db;

  /** @param {api.Database} db */
  constructor(db) {
    super();
    this.#db = db;
  }

  /** @param {string} ticket @param {api.JoinOptions} options @returns {Promise<api.Status>} */
  async join(ticket, { signal, ...options } = {}) {
    signal?.throwIfAborted();
    const job = this.#select("satchel_join(?, ?)", ticket, JSON.stringify({ ...options, background: true }));
    return /** @type {api.Status} */ (await this.#follow(Number(job), syncPoll, signal));
  }

  /** @param {api.SyncOptions} options @returns {Promise<api.Result>} */
  async sync({ signal, ...options } = {}) {
    signal?.throwIfAborted();
    const job = this.#select("satchel_sync(?)", JSON.stringify({ ...options, background: true }));
    return /** @type {api.Result} */ (await this.#follow(Number(job), syncPoll, signal));
  }

  /** @param {api.WatchOptions} options @returns {Promise<void>} */
  async watch({ signal, onCommit, ...options } = {}) {
    if (signal?.aborted) return;
    const job = this.#select("satchel_watch(?)", JSON.stringify({ ...options, on_commit: onCommit }));
    try {
      await this.#follow(Number(job), watchPoll, signal);
    } catch (error) {
      const stopped = signal?.aborted && error === signal.reason;
      if (!stopped && !this.#isClosed()) throw error;
    }
  }

  /** @returns {api.Status} */
  status() {
    return JSON.parse(String(this.#select("satchel_status()")));
  }

  /** @param {string} call @param {...(string | number)} parameters @returns {unknown} */
  #select(call, ...parameters) {
    const row = withCodedErrors(() => this.#db.prepare(`SELECT ${call} AS value`).get(...parameters));
    return /** @type {{ value: unknown }} */ (row).value;
  }

  /** @returns {boolean} */
  #isClosed() {
    return this.#db.isOpen === false || this.#db.open === false;
  }

  /**
   * Emits the events of a job until its end, and stops it if the signal aborts.
   * @param {number} job @param {number} poll @param {AbortSignal | undefined} signal @returns {Promise<unknown>}
   */
  async #follow(job, poll, signal) {
    const stop = () => this.#isClosed() || this.#select("satchel_stop(CAST(? AS INTEGER))", job);
    signal?.addEventListener("abort", stop);
    try {
      for (;;) {
        await setTimeout(poll);
        const events = this.#readEvents(job);
        // Each event has a task of its own, so that a listener which throws loses none of the others.
        for (const event of events) queueMicrotask(() => this.#deliver(event));
        for (const event of events) {
          if (event.event !== "done") continue;
          if (event.error) throw errorOf(event);
          return event.result;
        }
        // The stop has run out of time. The job may be waiting for a write lock that the caller holds.
        signal?.throwIfAborted();
      }
    } catch (error) {
      throw signal?.aborted && error instanceof SatchelError && error.code === "canceled" ? signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", stop);
    }
  }

  /** @param {number} job @returns {Event[]} */
  #readEvents(job) {
    if (this.#isClosed()) throw new SatchelError("canceled", "the connection is closed");
    return JSON.parse(String(this.#select("satchel_events(0, CAST(? AS INTEGER))", job)));
  }

  /** @param {Event} event @returns {void} */
  #deliver(event) {
    switch (event.event) {
      case "progress":
        this.emit("progress", event.done, event.total);
        break;
      case "changed":
        this.emit("changed", event.tables);
        break;
      case "warning":
        this.emit("warning", event.message);
        break;
      case "synced":
        this.emit("synced", event.result, errorOf(event));
        break;
    }
  }
}
