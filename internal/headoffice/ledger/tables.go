package ledger

// tables is what a new hub starts with. A change here needs a step in migrations.
//
// Columns called data hold JSON: the fields that no query selects by. Times are
// Unix milliseconds.
const tables = `
CREATE TABLE satchel_meta (name TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE satchel_counters (name TEXT PRIMARY KEY, n BIGINT NOT NULL);
CREATE TABLE satchel_nodes (id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE, state TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE satchel_params (node TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, ` +
	`PRIMARY KEY (node, name, value));
CREATE TABLE satchel_incarnations (node BIGINT NOT NULL, id BIGINT NOT NULL, due BIGINT NOT NULL, ` +
	`data TEXT NOT NULL, PRIMARY KEY (node, id));
CREATE INDEX satchel_incarnations_due ON satchel_incarnations (due) WHERE due = 1;
CREATE TABLE satchel_digests (node BIGINT NOT NULL, incarnation BIGINT NOT NULL, last BIGINT NOT NULL, ` +
	`cycle BIGINT NOT NULL,
  digests BLOB NOT NULL, PRIMARY KEY (node, incarnation, last));
CREATE INDEX satchel_digests_cycle ON satchel_digests (cycle);
CREATE TABLE satchel_cycles (number BIGINT PRIMARY KEY, at BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_cycles_at ON satchel_cycles (at);
CREATE TABLE satchel_pairs (list TEXT NOT NULL, value BLOB NOT NULL, nodes BLOB NOT NULL, ` +
	`PRIMARY KEY (list, value)) WITHOUT ROWID;
CREATE TABLE satchel_past_pairs (cycle BIGINT NOT NULL, list TEXT NOT NULL, value BLOB NOT NULL, nodes BLOB NOT NULL,
  PRIMARY KEY (cycle, list, value)) WITHOUT ROWID;
CREATE TABLE satchel_losses (subject TEXT NOT NULL, key BLOB NOT NULL, cycle BIGINT NOT NULL, ` +
	`rights BIGINT NOT NULL, nodes BLOB NOT NULL);
CREATE INDEX satchel_losses_key ON satchel_losses (subject, key);
CREATE INDEX satchel_losses_cycle ON satchel_losses (cycle);
CREATE TABLE satchel_files (node BIGINT NOT NULL, incarnation BIGINT NOT NULL, cycle BIGINT NOT NULL, ` +
	`id BIGINT NOT NULL,
  name TEXT NOT NULL, notice BIGINT NOT NULL, delivered BIGINT NOT NULL, content BLOB NOT NULL, ` +
	`PRIMARY KEY (node, incarnation, cycle));
CREATE INDEX satchel_files_waiting ON satchel_files (delivered) WHERE delivered = 0;
CREATE INDEX satchel_files_cycle ON satchel_files (cycle);
CREATE TABLE satchel_segments (name TEXT NOT NULL, part BIGINT NOT NULL, content BLOB NOT NULL, ` +
	`PRIMARY KEY (name, part));
CREATE TABLE satchel_segment_uses (file TEXT NOT NULL, segment TEXT NOT NULL, ` +
	`PRIMARY KEY (file, segment)) WITHOUT ROWID;
CREATE INDEX satchel_segment_uses_segment ON satchel_segment_uses (segment);
CREATE TABLE satchel_litter (name TEXT NOT NULL);
CREATE TABLE satchel_notices (node BIGINT NOT NULL, id BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL, ` +
	`PRIMARY KEY (node, id));
CREATE TABLE satchel_rejects (id BIGINT PRIMARY KEY, node TEXT NOT NULL, state TEXT NOT NULL, kind TEXT NOT NULL,
  created BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_rejects_node ON satchel_rejects (node, cycle);
CREATE INDEX satchel_rejects_state ON satchel_rejects (state);
CREATE TABLE satchel_reject_parts (reject BIGINT NOT NULL, part BIGINT NOT NULL, content BLOB NOT NULL, ` +
	`PRIMARY KEY (reject, part));
CREATE TABLE satchel_new_keys (node BIGINT NOT NULL, cycle BIGINT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_new_keys_node ON satchel_new_keys (node, cycle);
CREATE TABLE satchel_conflicts (at BIGINT NOT NULL, node TEXT NOT NULL, rule TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX satchel_conflicts_at ON satchel_conflicts (at);
CREATE TABLE satchel_requests (id BIGSERIAL PRIMARY KEY, node TEXT NOT NULL, name TEXT NOT NULL, args TEXT,
  state TEXT NOT NULL DEFAULT 'pending', result TEXT, call BIGINT);
CREATE INDEX satchel_requests_call ON satchel_requests (call);
` + blocksTable + historyTables + survivorsTable + operatorTables

// historyTables hold a history.Record for each table and cycle, and a
// history.Forgotten for each table.
const historyTables = `
CREATE TABLE satchel_history (cycle BIGINT NOT NULL, tbl BIGINT NOT NULL, ends BIGINT NOT NULL, part BIGINT NOT NULL,
  changed BIGINT NOT NULL, edits BLOB NOT NULL, PRIMARY KEY (tbl, ends, cycle, part));
CREATE INDEX satchel_history_cycle ON satchel_history (cycle);
CREATE TABLE satchel_forgotten (tbl BIGINT PRIMARY KEY, data TEXT NOT NULL);
`

// survivorsTable has the best copy of each row that differed from a restored hub's. Its
// open is 2 until it has been reviewed, and then 1 while it has a reject that is open.
const survivorsTable = `
CREATE TABLE satchel_survivors (name TEXT NOT NULL, key BLOB NOT NULL, rank BIGINT NOT NULL, cycle BIGINT NOT NULL,
  open BIGINT NOT NULL, reject BIGINT NOT NULL, data TEXT NOT NULL, change BLOB NOT NULL, PRIMARY KEY (name, key));
`

// operatorTables hold the console's accounts and sessions, and the audit log.
// An account's name is folded there, so that no two differ only in case.
const operatorTables = `
CREATE TABLE satchel_accounts (name TEXT PRIMARY KEY, id TEXT NOT NULL, data TEXT NOT NULL);
CREATE TABLE satchel_retired_accounts (id TEXT PRIMARY KEY);
CREATE TABLE satchel_sessions (digest TEXT PRIMARY KEY, account TEXT NOT NULL, ends BIGINT NOT NULL,
  data TEXT NOT NULL);
CREATE TABLE satchel_audit (at BIGINT NOT NULL, id BIGINT NOT NULL, operator TEXT NOT NULL, data TEXT NOT NULL,
  PRIMARY KEY (at, id));
`

// blocksTable has its key first, or the integrity_check of SQLite 3.40 would report NULLs in it.
const blocksTable = `
CREATE TABLE satchel_blocks (tbl BIGINT NOT NULL, stop BIGINT NOT NULL, name TEXT NOT NULL, next BIGINT NOT NULL,
  PRIMARY KEY (tbl, stop)) WITHOUT ROWID;
`

// revokedTable has the transactions of ended keys that have been kept as rejects.
// Their nodes never hear of that, and so go on offering them.
const revokedTable = `
CREATE TABLE satchel_revoked_txs (node BIGINT NOT NULL, key_id BIGINT NOT NULL, number BIGINT NOT NULL,
  digest BIGINT NOT NULL, PRIMARY KEY (node, key_id, number, digest)) WITHOUT ROWID;
`
