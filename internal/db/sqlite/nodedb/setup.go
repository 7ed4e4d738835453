package nodedb

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
)

// syncTables are the tables that comms and post-comms keep.
const syncTables = `
CREATE TABLE satchel_node (name TEXT PRIMARY KEY, data TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE satchel_files (number INTEGER PRIMARY KEY, id INTEGER NOT NULL, size INTEGER NOT NULL, ` +
	`packed INTEGER NOT NULL, acked INTEGER);
CREATE TABLE satchel_file_parts (part INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE satchel_rejects (id INTEGER PRIMARY KEY, state TEXT NOT NULL, kind TEXT NOT NULL, label TEXT, ` +
	`message TEXT NOT NULL,
  changes TEXT NOT NULL, tx INTEGER NOT NULL, until INTEGER NOT NULL);
CREATE TABLE satchel_refused (tbl INTEGER NOT NULL, key BLOB NOT NULL, PRIMARY KEY (tbl, key)) WITHOUT ROWID;
CREATE TABLE satchel_overwritten (at TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, col TEXT NOT NULL, value);
` + callsTable + blocksTable + renumberedTable

const callsTable = `
CREATE TABLE satchel_calls (id INTEGER NOT NULL UNIQUE, name TEXT, args TEXT, receipt TEXT,
  hops INTEGER NOT NULL DEFAULT 0);
`

// A table without a rowid has its key first, or the integrity_check of SQLite 3.40 would report NULLs in it.
const (
	blocksTable = `
CREATE TABLE satchel_blocks (tbl INTEGER NOT NULL, stop INTEGER NOT NULL, name TEXT NOT NULL, next INTEGER NOT NULL,
  PRIMARY KEY (tbl, stop)) WITHOUT ROWID;`
	renumberedTable = `
CREATE TABLE satchel_renumbered (name TEXT NOT NULL, old_id NOT NULL, new_id NOT NULL, tbl INTEGER NOT NULL,
  tx INTEGER NOT NULL, until INTEGER NOT NULL, by_trigger INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (until, tbl, tx, old_id, new_id));`
)

// captureTables hold what Cut makes of the log, the undo record, and the requests.
//
// In satchel_capture, last is the number of the last transaction. lapsed is set from a Cut that met
// damage until the next InstallCapture. fingerprint stands for the schema as InstallCapture last left it.
const captureTables = `
CREATE TABLE satchel_capture (last INTEGER NOT NULL, lapsed INTEGER NOT NULL, fingerprint BLOB);
INSERT INTO satchel_capture VALUES (0, 0, NULL);
CREATE TABLE satchel_txs (number INTEGER PRIMARY KEY, base INTEGER NOT NULL, digest INTEGER NOT NULL, ` +
	`label TEXT NOT NULL,
  changes INTEGER NOT NULL, version INTEGER NOT NULL, state INTEGER NOT NULL, damaged INTEGER NOT NULL);
CREATE TABLE satchel_changes (id INTEGER PRIMARY KEY, change BLOB NOT NULL);
CREATE TABLE satchel_undo (id INTEGER PRIMARY KEY, change BLOB NOT NULL);
CREATE TABLE satchel_node_sql (statement TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE satchel_requests (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, args TEXT,
  state TEXT NOT NULL DEFAULT 'pending', result TEXT);
`

// tablesOfFormat2 are the tables that format 1 lacked.
//
// In satchel_captured, version is the captureVersion of the installed triggers. Its other columns
// are for Verified, and schema_version is NULL while the node has no checksums.
const tablesOfFormat2 = `
CREATE TABLE satchel_captured (version INTEGER NOT NULL, schema_version INTEGER, request INTEGER NOT NULL,
  tx INTEGER NOT NULL, catalog INTEGER NOT NULL, begun INTEGER NOT NULL);
INSERT INTO satchel_captured VALUES (1, NULL, 0, 0, 0, 0);
CREATE TABLE satchel_choosing (tbl INTEGER PRIMARY KEY);
CREATE TABLE satchel_checksums (tbl INTEGER NOT NULL, page INTEGER NOT NULL, entries BLOB NOT NULL, UNIQUE (tbl, page));
CREATE TABLE satchel_own (id INTEGER PRIMARY KEY, tx INTEGER NOT NULL, base INTEGER NOT NULL, standing INTEGER NOT NULL,
  tbl INTEGER NOT NULL, key BLOB NOT NULL, content BLOB NOT NULL, change INTEGER NOT NULL DEFAULT 0);
CREATE TABLE satchel_parts (reject INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL);
CREATE TABLE satchel_own_deleted (tx INTEGER NOT NULL, tbl INTEGER NOT NULL, key BLOB NOT NULL,
  col TEXT NOT NULL, value, UNIQUE (tx, tbl, key, col));
` + originsTable + belowTable + sourcesTable + provisionalTable

// Installed implements store.Setup.
func (d *DB) Installed() (bool, error) {
	return d.exists("SELECT 1 FROM sqlite_master WHERE name = 'satchel_node'")
}

// CountObjects implements store.Setup.
func (d *DB) CountObjects() (satchels, all int64, err error) {
	satchels, err = d.conn.Int(`SELECT count(*) FROM sqlite_master WHERE name LIKE 'satchel\_%' ESCAPE '\'`)
	if err != nil {
		return 0, 0, err
	}
	all, err = d.conn.Int("SELECT count(*) FROM sqlite_master")
	return satchels, all, err
}

// Install implements store.Setup.
func (d *DB) Install() error {
	if err := d.conn.Script(syncTables + captureTables + tablesOfFormat2); err != nil {
		return err
	}
	if err := d.prepareLog(len(requestLayout.slots)); err != nil {
		return err
	}
	return d.createAll(fixedObjects())
}

// Uninstall implements store.Setup.
func (d *DB) Uninstall() error {
	nodes, hubs, err := d.splitByRole()
	if err != nil {
		return err
	}
	if err := d.dropAll(nodes); err != nil || len(hubs) == 0 {
		return err
	}
	return d.leaveHubAlone(hubs)
}

// SkipDurability implements store.Setup.
func (d *DB) SkipDurability() error {
	return d.conn.Script("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
}

// AllowReaders turns WAL on, except on a network disk. A database that was restored from
// VACUUM INTO or a dump has lost it.
func (d *DB) AllowReaders() error { return d.conn.PreferWAL() }

// AdaptToDisk turns WAL off on a network disk, and on elsewhere.
func (d *DB) AdaptToDisk(path string, warn func(error)) error {
	err := d.conn.FitJournal()
	if errors.Is(err, engine.ErrTransient) {
		warn(fmt.Errorf("%s is on a network disk, where WAL corrupts a database that two machines open; "+
			"close it everywhere, and run PRAGMA journal_mode = DELETE on it", path))
		return nil
	}
	if err != nil {
		return err
	}
	return d.conn.PreferWAL()
}
