/** Satchel for Node: a SQLite database that syncs with its hub. Start with {@link load}. */

import type { EventEmitter } from "node:events";

/** Loads Satchel into a connection, which then marks each commit. */
export function load(db: Database): Node;

/** The path of the SQLite extension that does all the work. */
export const libraryPath: string;

/** A connection of better-sqlite3, or one of node:sqlite that was opened with `allowExtension`. */
export interface Database {
  loadExtension(path: string): unknown;
  prepare(sql: string): { get(...parameters: (string | number)[]): unknown };
  readonly open?: unknown;
  readonly isOpen?: boolean;
}

/** A connection that has Satchel loaded. Joins and syncs run on other threads, so the event loop stays free. */
export interface Node extends EventEmitter<Events> {
  /** Makes the database a node, and fills it. If it is cut off, call it again with the same ticket. */
  join(ticket: string, options?: JoinOptions): Promise<Status>;
  /** Syncs once or, with `wait`, until the hub has answered all that was sent. */
  sync(options?: SyncOptions): Promise<Result>;
  /**
   * Syncs again and again, as `satchel watch` does, and keeps the process alive meanwhile. It resolves when
   * the signal aborts or the connection closes. It rejects if it cannot go on, as at a revoked node.
   */
  watch(options?: WatchOptions): Promise<void>;
  /** Returns the state of the node. Like any query, it runs on the caller's thread. */
  status(): Status;
}

export interface Events {
  /** How many bytes have moved, of the total known so far. */
  progress: [done: number, total: number];
  /** The tables that a sync has written to. */
  changed: [tables: string[]];
  /** A problem that Satchel recovers from by itself. */
  warning: [message: string];
  /** How one sync of a watch ended. */
  synced: [result: Result, error: SatchelError | undefined];
}

/** How to reach the hub, as with the command's flags. */
export interface LineOptions {
  via?: string;
  /** A time such as "90s". */
  timeout?: string;
  ca?: string;
  cert?: string;
  key?: string;
  /** Cancels the call. A join or a sync then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface JoinOptions extends LineOptions {
  adopt?: boolean;
}

export interface SyncOptions extends LineOptions {
  wait?: boolean;
  only?: "precomms" | "comms" | "postcomms";
}

export interface WatchOptions extends LineOptions {
  schedule?: string;
  live?: boolean;
  onCommit?: boolean;
  wait?: boolean;
}

/** What a sync did, as `satchel sync --json` prints it. */
export interface Result {
  packed: number;
  files_sent: number;
  bytes_sent: number;
  files_received: number;
  bytes_received: number;
  cycles: number;
  changes: number;
  verdicts: number;
  rejects: number;
  tables: string[];
  refreshed?: boolean;
}

/** The state of a node, as `satchel status --json` prints it. */
export interface Status {
  node: string;
  via: string;
  urls?: string[];
  state: "active" | "paused" | "revoked" | "waiting";
  filled: boolean;
  cycle: number;
  last_sync?: string;
  schema: number;
  hold?: number;
  offered_schema?: number;
  pending: number;
  unpacked: number;
  unfit: number;
  provisional: number;
  waiting: number;
  rejects: number;
  refused: number;
  refusal?: string;
  keys: Record<string, number>;
  problem?: string;
  release: string;
  hub_format: number;
}

export type Code =
  | "offline" | "paused" | "unadmitted" | "revoked" | "ticket" | "schema" | "timeout" | "canceled" | "busy"
  | "not_node" | "misuse" | "in_transaction" | "read_only" | "no_file" | "forked" | "host" | "internal" | "failed";

/** A failure of Satchel. Its message may change between releases, and its code does not. */
export class SatchelError extends Error {
  constructor(code: Code, message: string);
  readonly code: Code;
}
