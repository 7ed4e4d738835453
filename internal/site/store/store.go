// Package store is the boundary between a node and its database. It says what package node needs,
// as one small interface for each topic, and has the plain data that crosses the boundary.
// Package nodedb implements it for SQLite. Start at DB.
//
// Methods that write run inside the caller's transaction, with foreign keys off, unless they say
// otherwise. All state is in the database, so a rollback leaves nothing stale.
package store

import (
	"context"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// DB is a connection to a node's database, for one goroutine at a time.
type DB interface {
	Session
	Setup
	Documents

	// The application's tables.
	Rows
	Schema
	Keys
	OwnTriggers
	SavedRows

	// The way up: from the application's writes to the node's files.
	Capture
	ChecksumSource
	Log
	Txs
	UndoRecord
	Files

	// What the hub has said, and what the node could not apply or keep.
	Rejects
	NewKeys
	Requests
	SetAside
	Overwritten

	// Where the node's hub is a branch, or the node is one.
	Provisional
	Below
}

// Session is the connection and its transactions. A point names a commit to package fault.
type Session interface {
	// Transact runs work in a write transaction, and commits if work succeeds.
	Transact(ctx context.Context, point string, work func() error) error
	// Deferred runs work in a transaction that takes the write lock only at its first write, and
	// that is rolled back unless work calls Commit. If another connection has written by then,
	// that write fails with engine.ErrTransient.
	Deferred(work func() error) error
	// Commit ends the transaction of Deferred.
	Commit(ctx context.Context, point string) error
	// InTransaction reports whether a transaction is open. A trigger may have rolled it back.
	InTransaction() bool
	// Savepoint starts a nested savepoint.
	Savepoint() error
	// ReleaseSavepoint keeps the work of the innermost savepoint, and ends it.
	ReleaseSavepoint() error
	// RollbackSavepoint takes back the work of the innermost savepoint, and ends it. It returns
	// engine.ErrRolledBack if the database has rolled back the whole transaction.
	RollbackSavepoint() error
	// EnforceForeignKeys turns foreign keys on or off. It is called between transactions.
	EnforceForeignKeys(on bool) error
	// WithRemedy adds the next step to an error that comes of a missing function, collation or module.
	WithRemedy(err error) error
	// Close ends the connection, and rolls back any open transaction.
	Close() error
}

// Setup makes, upgrades and removes Satchel's own tables.
type Setup interface {
	// Installed reports whether the database is a node.
	Installed() (bool, error)
	// CountObjects counts the tables, indexes and the like that are named as Satchel's are, and all of them.
	CountObjects() (satchels, all int64, err error)
	// Install makes Satchel's tables in the newest format.
	Install() error
	// Upgrade takes Satchel's tables to a format from the one before. s and cycle are the node's.
	Upgrade(format int, s *schema.NodeSchema, cycle txfile.Cycle) error
	// Uninstall drops every object of the node's. A branch is then a hub like any other.
	Uninstall() error
	// LockHub waits until the hub of a branch, whose database is at path, is idle, and keeps it so. At any other
	// node it does nothing. It is called between transactions.
	LockHub(ctx context.Context, path string) (unlock func(), err error)

	// SkipDurability speeds up the filling of a new database that is thrown away unless that succeeds.
	// It and the next two are called between transactions.
	SkipDurability() error
	// AllowReaders lets the application read during a sync, where that is safe.
	AllowReaders() error
	// AdaptToDisk is AllowReaders for a database that was made elsewhere, and is now at path.
	// What it cannot make safe there, it tells warn.
	AdaptToDisk(path string, warn func(error)) error
}

// Documents keeps a few texts by name, such as the node's state as JSON.
type Documents interface {
	Document(name string) (text string, found bool, err error)
	SetDocument(name, text string) error
}
