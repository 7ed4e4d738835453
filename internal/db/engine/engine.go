// Package engine is the boundary between the hub and its database. It deals in
// sets of rows, and in values as nodes hold them (see package value): an engine
// converts to and from its own types.
//
// Start at DB and Tx in this file. A Tx is made of Ledger (Satchel's own tables), Catalog (the
// user's schema, and capture), Rows (the user's rows) and Log (what capture has recorded).
// Packages hubdb and postgres implement them, and package enginetest holds both to the contracts.
//
// What only some databases have is an optional interface: Remote and Standby for a DB, and
// StagedInstaller, CaptureRemover and TypeDescriber for a Tx. Other differences are Traits.
package engine

import (
	"context"
	"time"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// DB is a hub's database. It is safe for concurrent use.
type DB interface {
	Types

	// Begin starts a transaction on a connection of its own. Cancelling ctx
	// fails the transaction's later calls.
	Begin(ctx context.Context, mode Mode) (Tx, error)

	// LockShared and LockExclusive wait for the hub's lock, which all processes see, and
	// which ends with its process. Appliers share it, though an engine with one
	// writer may admit one at a time.
	// All else that changes the hub locks it exclusively.
	LockShared(ctx context.Context) (release func(), err error)
	LockExclusive(ctx context.Context) (release func(), err error)

	// TookOver reports whether, since the last call, the hub's lock was taken from a frozen or cut-off
	// process by ending its transactions. The nodes that it had claimed are then free, with their work undone.
	TookOver() bool

	// Traits says how the database behaves, where the hub must choose its method by that.
	Traits() Traits

	// Writers is how many transactions can usefully write at once.
	Writers() int

	// CommitInterval is about how long a transaction that writes should last.
	CommitInterval() time.Duration

	// Dialect is the dialect of the user's SQL, for reading its text. To choose a method, use Traits.
	Dialect() sqltext.Dialect

	// Backup writes a consistent copy to a new file, private to its owner.
	Backup(ctx context.Context, path string) error

	Close() error
}

// Traits are the ways in which databases differ that the hub must allow for.
type Traits struct {
	// LocksRows is set if applications go on writing other rows while the hub writes. Otherwise a
	// writer locks the whole database, and merely taking that lock can fail an application's transaction.
	LocksRows bool
	// DrawsKeysAhead is set if an application can draw a key from a generator before it inserts the
	// row, and if inserting a higher key leaves the generator where it is.
	DrawsKeysAhead bool
	// NeedsWriteOrder is set if, even with DeferForeignKeys, a constraint can refuse a write that
	// it would accept later in the same transaction.
	NeedsWriteOrder bool
}

// Types converts and compares values in the hub's own types.
type Types interface {
	// Canonical returns what Select would give after v was stored in the column.
	// A *Refusal says that the column cannot hold v exactly. Either method may
	// have to ask the database, and so fail in other ways.
	Canonical(c *schema.Column, v any) (any, error)
	// Compare orders two canonical values of the column. NULL is lowest.
	Compare(c *schema.Column, a, b any) (int, error)
}

// Mode is what a transaction is for: Read, Snapshot, ReadWrite or Migrate. Options can be added to ReadWrite with |.
type Mode uint8

// The modes of a transaction.
const (
	// Read sees one snapshot, and neither waits for writers nor makes them wait.
	Read Mode = 0
	// Snapshot starts as Read, and may go on to Consume and Upgrade.
	Snapshot Mode = 1 << iota
	// ReadWrite sees what others have committed, and its commit is durable.
	ReadWrite
	// Migrate is ReadWrite, as a script that rebuilds tables needs it.
	Migrate

	// NoSync is an option: the commit is sure to last only once a later one without it has.
	NoSync
	// DeferForeignKeys is an option: foreign keys are checked at Commit, where the engine can.
	DeferForeignKeys
)

// Has reports whether the mode includes the given mode or option.
func (m Mode) Has(part Mode) bool { return m&part != 0 }

// Each receives one row, which it may keep. It may use the transaction,
// queries included. Engines hold a bounded number of bytes of a result at once.
type Each func(row []any) error

// Tx is a transaction. It is for one goroutine. After an error it must be
// rolled back, wholly or to a savepoint.
type Tx interface {
	Ledger
	Catalog
	Rows
	Log

	// Inspect compiles one of the user's statements without running it.
	Inspect(sql string) (Statement, error)
	// Syntax writes the statements with which the rules are checked.
	Syntax() Syntax
	// Run runs the user's statements in order, with each :name bound from args,
	// and gives the rows of the last one to each, which may be nil. A name may
	// hold a dot, as in :new.id. It returns the names of those rows' columns.
	Run(sql string, args map[string]any, each Each) ([]string, error)

	// RunIn is Run with arguments and results in the given forms, of which each family has one at most.
	// An engine whose values need no forms ignores them.
	RunIn(forms []form.Form, sql string, args map[string]any, each Each) ([]string, error)

	// Savepoint starts a nested savepoint. Release keeps the work of the
	// innermost one, and Undo takes it back; both end it. Undo returns ErrRolledBack
	// if the database has already rolled back the whole transaction.
	Savepoint() error
	Release() error
	Undo() error

	// Claim takes a node for this transaction, or reports false if another transaction has it.
	Claim(node NodeID) (bool, error)

	// YieldLocks has the transaction, from now on, wait only briefly for an application's locks on rows
	// or tables, and never so that the application could be the victim of a deadlock. Any call may
	// then return ErrLocked, Commit too. It does nothing unless the engine LocksRows.
	YieldLocks()

	// CheckDeferred returns the *Refusal that Commit would, as far as the engine can tell without
	// committing. The transaction must have DeferForeignKeys.
	CheckDeferred() error
	// Referrers returns the foreign keys, from any table, that lead to a table and that CheckDeferred
	// does not check. A trial can check them with HasOrphans.
	Referrers(table string) ([]Referrer, error)

	// Origin is the same in a primary and its standbys, and changes when a backup is restored.
	// It is "" if the engine cannot tell those apart.
	Origin() (string, error)

	// Upgrade lets a Snapshot transaction write. From then on it may see newer
	// data. Before it writes, an engine with one writer lets others commit.
	Upgrade() error
	// Pause is a point in an upgraded Snapshot at which what it has written may
	// commit by itself, so that the write lock is not held for long.
	Pause() error

	// Commit returns a *Refusal if a deferred constraint fails. Either way the
	// transaction is over.
	Commit() error
	// Rollback does nothing after Commit.
	Rollback()
}

// Ledger runs Satchel's own SQL on its own tables. That SQL is common to the
// engines, with ? for parameters. Arguments may also be of any Go integer or
// string kind. Integers come back as int64.
type Ledger interface {
	// Define runs CREATE TABLE and CREATE INDEX statements whose types are
	// BIGINT, TEXT and BLOB. Only Satchel's own role may read what it creates.
	Define(ddl string) error
	// Installed reports whether satchel_meta exists.
	Installed() (bool, error)
	// Exec runs one statement, and returns how many rows it changed.
	Exec(sql string, args ...any) (changed int64, err error)
	// ExecQueued is Exec, but may leave the statement, and its error, to the next call or to Commit.
	ExecQueued(sql string, args ...any) error
	// Query gives each row of one statement to each.
	Query(sql string, each Each, args ...any) error
	// Insert adds many rows to a table.
	Insert(table string, columns []string, rows [][]any) error

	// The engines share no SQL for the next two.

	// AddCallDefault has the column call of satchel_requests default to a random negative number.
	AddCallDefault() error
	// SkipRequestIDs has satchel_requests go on from the id after skipTo(last), even if its rows
	// are deleted. last is at least the highest id that the table has.
	SkipRequestIDs(skipTo func(last int64) int64) error
}

// Statement is what Inspect learned.
type Statement struct {
	// Columns are the results of a query.
	Columns []schema.Column
	// Reads names the tables that it reads, through views too, by FullName.
	// Satchel's own are among them.
	Reads []string
	// Volatile is set where the result may change though no table does, or
	// where it reads something whose changes cannot be watched.
	Volatile bool
	// Inherits is set if a table that it reads shares rows with another by inheritance, so that a write
	// to a table which is not in Reads may change the result.
	Inherits bool
	// Writes is set unless the statement is a query.
	Writes bool
}
