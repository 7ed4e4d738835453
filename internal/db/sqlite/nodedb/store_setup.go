package nodedb

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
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
CREATE TABLE satchel_calls (id INTEGER NOT NULL UNIQUE, name TEXT, args TEXT, receipt TEXT);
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
	if err := d.conn.Script(syncTables); err != nil {
		return err
	}
	return d.Create()
}

// Upgrade implements store.Setup. It must leave the tables that Install would make.
func (d *DB) Upgrade(format int, s *schema.Node, cycle txfile.Cycle) error {
	if format != 2 {
		return nil
	}
	if err := d.UpgradeToFormat2(s); err != nil {
		return err
	}
	redefined := []struct{ table, ddl string }{
		{"satchel_blocks", blocksTable},
		{"satchel_renumbered", renumberedTable},
		{"satchel_calls", callsTable},
	}
	for _, r := range redefined {
		if err := d.conn.Rebuild(r.table, func() error { return d.conn.Script(r.ddl) }); err != nil {
			return err
		}
	}
	// In format 1, acked was a time.
	return d.exec("UPDATE satchel_files SET acked = ? WHERE acked IS NOT NULL", cycle)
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
