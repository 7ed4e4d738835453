package nodedb

import (
	"context"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/site/store"
)

// The files named store_* have the plain statements behind package store, which documents their methods.

var _ store.DB = (*DB)(nil)

// Open connects to a database that must exist. extend may be nil.
func Open(path string, extend sqlite.Extend) (*DB, error) {
	conn, err := sqlite.Open(path, extend)
	if err != nil {
		return nil, err
	}
	// What the node no longer holds must not be left to read in its free pages.
	if err := conn.Script("PRAGMA cache_size = -32768; PRAGMA secure_delete = ON"); err != nil {
		conn.Close()
		return nil, err
	}
	return New(conn), nil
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

// exists reports whether a query gives a row.
func (d *DB) exists(sql string, args ...any) (bool, error) {
	row, err := d.conn.Row(sql, args...)
	return row != nil, err
}
