package ledger

import _ "embed"

// Columns called data hold JSON: the fields that no query selects by. Times are Unix milliseconds.
// A change to any table needs a step in migrations.

// baseTables defines the tables that no migration has to create.
//
//go:embed tables.sql
var baseTables string

// Create makes the tables of a new hub.
func (l Ledger) Create() error {
	ddl := baseTables + blocksTable + historyTables + survivorsTable + operatorTables + revokedTable + ownWorkTable
	ddl += signaturesTable + relayedTables + copyTables + absenceTables + registryIndexes
	if err := l.Tx.Define(ddl); err != nil {
		return err
	}
	return l.Tx.AddCallDefault()
}

// historyTables hold a history.Record for each table and cycle, and a
// history.PurgeSummary for each table.
const historyTables = `
CREATE TABLE satchel_history (cycle BIGINT NOT NULL, tbl BIGINT NOT NULL, ends BIGINT NOT NULL, part BIGINT NOT NULL,
  changed BIGINT NOT NULL, edits BLOB NOT NULL, PRIMARY KEY (tbl, ends, cycle, part));
CREATE INDEX satchel_history_cycle ON satchel_history (cycle);
CREATE TABLE satchel_forgotten (tbl BIGINT PRIMARY KEY, data TEXT NOT NULL);
`

// survivorsTable has the best copy, from each lost epoch, of each row that differed from a restored hub's. Its
// open is 2 until it has been reviewed, and then 1 while it has a reject that is open.
const survivorsTable = `
CREATE TABLE satchel_survivors (name TEXT NOT NULL, key BLOB NOT NULL, past BLOB NOT NULL, rank BIGINT NOT NULL,
  cycle BIGINT NOT NULL, open BIGINT NOT NULL, reject BIGINT NOT NULL, data TEXT NOT NULL, change BLOB NOT NULL,
  PRIMARY KEY (name, key, past));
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
// Their nodes are never told so, and so go on offering them.
const revokedTable = `
CREATE TABLE satchel_revoked_txs (node BIGINT NOT NULL, key_id BIGINT NOT NULL, number BIGINT NOT NULL,
  digest BIGINT NOT NULL, PRIMARY KEY (node, key_id, number, digest)) WITHOUT ROWID;
`
