// Package nodedb is a node's SQLite database. It implements the interfaces of package store,
// which documents their methods.
//
// Triggers append native values to satchel_log. Cut empties that log into numbered transactions
// (satchel_txs), whose changes (satchel_changes) are in their upward form and depend on no schema:
//
//   - an Insert has Key, and every other stored column in Columns and New;
//   - a Delete has the same in Columns and Old;
//   - an Update has the old Key and, with Old and New, the columns that really
//     changed, key columns among them.
//
// Read log.go first, then capture_triggers.go, cut.go and txs.go: a change passes through them in
// that order. The other files are grouped by the start of their names:
//
//   - capture: installing the triggers, and noticing a lapse;
//   - cut and marks: reading the log, and finding the commits in it;
//   - filter: restraining the application's triggers while a sync writes;
//   - own: the columns and foreign keys that the node has added for itself;
//   - reshape: following a change of the hub's schema;
//   - match: following a migration that the node's application has run first;
//   - keys: the leased blocks of keys, and SQLite's counters.
//
// Methods that write run inside the caller's transaction, with foreign keys
// off. All state is in the database, so a rollback leaves nothing stale.
package nodedb

import (
	"context"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/site/store"
)

// DB is a node's database, for one goroutine at a time.
type DB struct {
	conn    *sqlite.Conn
	decoder decoder
	// switches is nil until the first FilterTriggers.
	switches *filterSwitches
	// described caches the descriptions of tables by name.
	described map[string]description
	// staged is what StageCut has left for the next Cut, or nil.
	staged *stagedCut
}

var _ store.DB = (*DB)(nil)

// Open connects to a database that must exist. extend may be nil.
func Open(path string, extend sqlite.Extend) (*DB, error) {
	conn, err := sqlite.Open(path, extend)
	if err != nil {
		return nil, err
	}
	// What the node no longer holds must not be left to read in its free pages.
	if err := conn.Script("PRAGMA cache_size = -16384; PRAGMA secure_delete = ON"); err != nil {
		conn.Close()
		return nil, err
	}
	return &DB{conn: conn, described: map[string]description{}}, nil
}

// Close implements store.Session.
func (d *DB) Close() error { return d.conn.Close() }

// Transact implements store.Session.
func (d *DB) Transact(ctx context.Context, point string, work func() error) error {
	return d.conn.Transact(ctx, point, work)
}

// Deferred implements store.Session.
func (d *DB) Deferred(work func() error) error {
	if err := d.exec("BEGIN"); err != nil {
		return err
	}
	defer d.conn.Rollback()
	return work()
}

// Commit implements store.Session.
func (d *DB) Commit(ctx context.Context, point string) error { return d.conn.Commit(ctx, point) }

// InTransaction implements store.Session.
func (d *DB) InTransaction() bool { return d.conn.InTransaction() }

// Savepoint implements store.Session.
func (d *DB) Savepoint() error { return d.conn.Savepoint() }

// ReleaseSavepoint implements store.Session.
func (d *DB) ReleaseSavepoint() error { return d.conn.Release() }

// RollbackSavepoint implements store.Session.
func (d *DB) RollbackSavepoint() error { return d.conn.Undo() }

// EnforceForeignKeys implements store.Session.
func (d *DB) EnforceForeignKeys(on bool) error {
	if on {
		return d.conn.Script("PRAGMA foreign_keys = ON")
	}
	return d.conn.Script("PRAGMA foreign_keys = OFF")
}

// WithRemedy implements store.Session.
func (d *DB) WithRemedy(err error) error { return sqlite.WithRemedy(err) }

// Document implements store.Documents.
func (d *DB) Document(name string) (data string, found bool, err error) {
	row, err := d.conn.Row("SELECT data FROM satchel_node WHERE name = ?", name)
	if err != nil {
		return "", false, err
	}
	if row == nil {
		return "", false, nil
	}
	return text(row[0]), true, nil
}

// SetDocument implements store.Documents.
func (d *DB) SetDocument(name, data string) error {
	return d.exec("INSERT OR REPLACE INTO satchel_node (name, data) VALUES (?, ?)", name, data)
}
