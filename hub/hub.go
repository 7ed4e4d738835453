// Package hub runs a Satchel hub, the central database's side of synchronisation, inside a Go program.
//
// Start with [Open]. [Hub.Setup] installs the rules of a satchel.yaml, and [Hub.AddNodes] or
// [Hub.IssueTickets] makes nodes. Then pick one way to keep the nodes in step:
//
//   - [Hub.Serve] does all that `satchel hub serve` does.
//   - [Hub.Handler] answers nodes from your own HTTP server, and you call [Hub.Cycle] when you choose.
//   - [Hub.Cycle] alone is enough for nodes that sync through a folder or a bucket.
//
// [Hub.Status] reports on the fleet. [Hub.Rejects] lists the transactions that could not be applied,
// and [Hub.Settle] retries or discards them. For other administration, such as backups and operators'
// accounts, use the satchel command: any number of processes may work on one hub at once.
//
// A Hub is safe for concurrent use. The package never exits the process, and logs nothing unasked.
package hub

import (
	"context"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Test for these errors with [errors.Is].
var (
	// ErrNotSetUp says that Setup has not been run on the database.
	ErrNotSetUp = office.ErrNotSetUp
	// ErrNotFound says that there is no such node, table, reject or request.
	ErrNotFound = office.ErrNotFound
	// ErrDrift says that the database's schema has changed, and that cycles stop until the next Setup.
	ErrDrift = office.ErrDrift
	// ErrFenced says that a restore or a promotion has put another hub in this hub's place.
	ErrFenced = office.ErrFenced
)

// Hub is an open hub.
type Hub struct {
	office *office.Hub
}

// Options adjust a Hub. Every field may be left out.
type Options struct {
	// Resolve is asked about each clash that the column's merge rule leaves open.
	// It returns the value to keep, or false to reject the transaction.
	//
	// Resolve and Validate may be called more than once for one change, and for
	// changes that are rolled back afterwards. They must not write to the database.
	// With PostgreSQL, they are called from several goroutines at once.
	Resolve func(Clash) (value any, decided bool)
	// Validate is asked about each change to a row. An error rejects the whole
	// transaction; the operator sees the error's text, and the node does not.
	Validate func(Change) error
	// Extend registers the application's SQL functions and collations on each
	// connection to a SQLite database.
	Extend func(*sqlite3.SQLiteConn) error
	// Warn is told of problems that stop nothing, such as a damaged file.
	Warn func(error)
	// MaxTransaction bounds the bytes of a node's transaction, counting 128 for each change beside
	// its values. A file with a larger transaction is set aside. The default is 2 GiB.
	MaxTransaction int64
	// Now is the clock by which history is kept and purged. The default is time.Now.
	Now func() time.Time
}

// Clash is a column that a node and the hub both changed. Its values have the types of txfile.Value.
type Clash struct {
	Node   string
	Table  string
	Column string
	// Key is the row's primary key.
	Key []any
	// Base is the value that the node saw.
	Base any
	// Hub is the value that the hub has.
	Hub any
	// Incoming is the value that the node wrote.
	Incoming any
}

// Change is a node's change to a row, after merging. It uses the hub's names for tables and columns.
type Change struct {
	Node  string
	Table string
	// Op is "insert", "update" or "delete".
	Op string
	// Key is the row's primary key.
	Key []any
	// Old has the hub's values of the columns that change.
	Old map[string]any
	// New has the values that those columns get.
	New map[string]any
}

// Open reads the satchel.yaml at the path config, and connects to the database that the file names.
// The hub goes by the rules that Setup last installed, and takes only `database`, `mailbox`,
// `mirror`, `url`, `cycles`, `retain` and `hooks` straight from the file.
func Open(ctx context.Context, config string, options Options) (*Hub, error) {
	opened, err := office.Open(ctx, config, options.internal())
	if err != nil {
		return nil, err
	}
	return &Hub{office: opened}, nil
}

// Close ends the hub's connections to its database.
func (h *Hub) Close() error { return h.office.Close() }

func (o Options) internal() office.Options {
	options := office.Options{Extend: o.Extend, Warn: o.Warn, MaxTransaction: o.MaxTransaction, Now: o.Now}
	if o.Resolve != nil {
		options.Resolve = func(c office.Clash) (any, bool) {
			return o.Resolve(Clash{
				Node: c.Node, Table: c.Table, Column: c.Column, Key: c.Key,
				Base: c.Base, Hub: c.Hub, Incoming: c.Incoming,
			})
		}
	}
	if o.Validate != nil {
		options.Validate = func(c office.Change) error {
			return o.Validate(Change{Node: c.Node, Table: c.Table, Op: c.Op, Key: c.Key, Old: c.Old, New: c.New})
		}
	}
	return options
}

// convertEach converts the elements of a slice. A nil slice stays nil.
func convertEach[From, To any](from []From, convert func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}
