// Checks the installed package against a hub of fleettest's shops. Usage: check.js TICKET [DRIVER]
// DRIVER is a module such as better-sqlite3, in place of node:sqlite.

/** @import { Database, Node } from "satchel-sync" @import { TestContext } from "node:test" */

import assert from "node:assert/strict";
import { on, once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { load, SatchelError } from "satchel-sync";

const [ticket, driver] = process.argv.slice(2);
const Driver = driver ? (await import(driver)).default : (await import("node:sqlite")).DatabaseSync;

/** @param {string} path @returns {{ db: Database & { exec(sql: string): void, close(): void }, node: Node }} */
function open(path = "node.db") {
  const db = new Driver(path, { allowExtension: true, timeout: 60_000 });
  return { db, node: load(db) };
}

/**
 * Starts a hub that never answers. It can only be called while the event loop is free.
 * @param {TestContext} t @returns {Promise<{ via: string, called: Promise<unknown> }>}
 */
async function silentHub(t) {
  const server = createServer((socket) => t.after(() => socket.destroy())).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { via: `http://127.0.0.1:${port}`, called: once(server, "connection") };
}

await test("a join reports its progress and its tables", async () => {
  const { db, node } = open();
  const [status, [tables], [, total]] = await Promise.all([
    node.join(ticket), once(node, "changed"), once(node, "progress"),
  ]);
  assert.ok(status.filled && tables.includes("shop") && total > 0);
  db.close();
});

await test("errors have codes", async () => {
  await assert.rejects(open("other.db").node.join("mistyped"), { code: "ticket" });
  assert.throws(() => open("other.db").node.status(), (e) => e instanceof SatchelError && e.code === "not_node");
  await assert.rejects(open(":memory:").node.sync(), { code: "no_file" });
  const { db, node } = open();
  await assert.rejects(node.sync({ timeout: "soon" }), { code: "misuse" });
  db.exec("BEGIN; UPDATE shop SET town = 'Hull'");
  await assert.rejects(node.sync(), { code: "in_transaction" });
  db.close();
});

await test("the event loop runs during a sync, and a signal cancels it", async (t) => {
  const { db, node } = open();
  const { via, called } = await silentHub(t);
  const controller = new AbortController();
  const syncing = node.sync({ via, signal: controller.signal });
  await called;
  controller.abort();
  await assert.rejects(syncing, { name: "AbortError" });
  await assert.rejects(node.sync({ signal: controller.signal }), { name: "AbortError" });
  assert.equal((await node.sync()).rejects, 0);
  db.close();
});

await test("closing the connection ends its sync and its watch", async (t) => {
  const { db, node } = open();
  const { via, called } = await silentHub(t);
  const syncing = node.sync({ via });
  const watching = node.watch({ via });
  await called;
  db.close();
  await assert.rejects(syncing, { code: "canceled" });
  assert.equal(await watching, undefined);
});

await test("each load of a connection gets the results of its own syncs", { timeout: 60_000 }, async () => {
  const { db, node } = open();
  const results = await Promise.all([node, load(db), node].map((each) => each.sync()));
  assert.deepEqual(results.map((result) => result.rejects), [0, 0, 0]);
  db.close();
});

await test("an abort ends the calls that wait for the caller's own write lock", { timeout: 30_000 }, async () => {
  const { db, node } = open();
  const controller = new AbortController();
  db.exec("UPDATE shop SET town = 'Ely' WHERE id = 11");
  const syncing = node.sync({ wait: true, signal: controller.signal });
  const watching = node.watch({ live: true, signal: controller.signal });
  db.exec("BEGIN IMMEDIATE");
  await setTimeout(300);
  controller.abort();
  await Promise.all([assert.rejects(syncing, { name: "AbortError" }), watching]);
  db.exec("COMMIT");
  await node.sync({ wait: true });
  assert.equal(node.status().pending, 0);
  db.close();
});

await test("a watch sends a commit", async () => {
  const { db, node } = open();
  const controller = new AbortController();
  const watching = node.watch({ live: true, signal: controller.signal });
  db.exec("UPDATE shop SET town = 'Bath' WHERE id = 11");
  for await (const [result, error] of on(node, "synced")) {
    assert.equal(error, undefined);
    if (result.verdicts > 0) break;
  }
  controller.abort();
  await watching;
  assert.equal(node.status().pending, 0);
  db.close();
});
