// A node in JavaScript. Usage: example.js DB join TICKET | DB run SQL... | DB sync

import { DatabaseSync } from "node:sqlite";
import { load, SatchelError } from "satchel-sync";

const [path, command, ...args] = process.argv.slice(2);
const db = new DatabaseSync(path, { allowExtension: true, timeout: 60_000 });
const node = load(db);
try {
  if (command === "join") {
    console.log((await node.join(args[0])).node);
  } else if (command === "run") {
    for (const statement of args) db.exec(statement); // Each commit reaches the hub as a transaction of its own.
  } else {
    console.log((await node.sync({ wait: true })).rejects);
  }
} catch (error) {
  if (!(error instanceof SatchelError && error.code === "offline")) throw error;
  console.log("offline, pending:", node.status().pending);
} finally {
  db.close();
}
