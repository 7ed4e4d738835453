// Package office is the hub itself: all that the command, the console and the public package hub
// can ask of a head office. It takes the locks, opens the transactions, and calls the packages
// that do the work, such as plan, apply and distribute.
//
// Read hub.go first, for the parts of a [Hub], and then cycle.go. The other files are named for their jobs:
//
//   - nodes*.go, rejects*.go, accounts*.go and routing*.go hold the methods of [Nodes], [Rejects],
//     [Accounts] and [Routing].
//   - setup*.go installs rules, serve*.go answers nodes over HTTP, and status*.go reports on the fleet.
//   - backup.go, restore.go, promote.go, salvage.go and epochs*.go recover a hub.
//
// A Hub is safe for concurrent use, and any number of processes may work on one hub.
// The package never exits the process, and logs nothing unasked.
package office

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/distribute"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

// ErrNotSetUp says that `hub setup` has not been run on the database.
var ErrNotSetUp = ledger.ErrNotSetUp

// ErrNotFound says that there is no such node, reject or row.
var ErrNotFound = errors.New("not found")

// Clash is a column that a node and the hub both changed.
type Clash = apply.Clash

// Change is a node's change to a row, after merging.
type Change = apply.Change

// Options adjust a Hub. Each may be left out.
type Options struct {
	// Resolve is asked about each clash that the column's merge rule leaves open.
	// It returns the value to keep, or false for a reject.
	//
	// Resolve and Validate may be called more than once for one change, and for
	// changes that are rolled back afterwards. They must not write to the database.
	// With PostgreSQL, they are called from several goroutines at once.
	Resolve func(Clash) (value any, decided bool)
	// Validate is asked about each change to a row. An error rejects the whole
	// transaction; the operator sees its text, and the node does not.
	Validate func(Change) error
	// Extend registers the application's SQL functions and collations on each
	// connection to a SQLite database.
	Extend Extend
	// Warn is told of trouble that stops nothing, such as a damaged file.
	Warn func(error)
	// MaxTransaction bounds the bytes of one of a node's transactions, counting 128 for each
	// change beside its values. A file with a larger one is set aside. The default is 2 GiB.
	MaxTransaction int64
	// Now is the clock by which history is kept and purged.
	Now func() time.Time
	// Absence says which nodes a cycle may pass over. Only tests change it.
	Absence distribute.Absence
}

// Hub is an open hub. Its own methods set it up, run its cycles, report on it and recover it.
type Hub struct {
	Nodes    *Nodes
	Rejects  *Rejects
	Accounts *Accounts
	Routing  *Routing

	options Options
	// rules is satchel.yaml as it was at Open.
	rules *rules.File

	// Each of these parts uses only the parts above it.
	rulesFile *rulesFile
	store     *store
	mailbox   *ownMailbox
	notices   *noticeWriter
	witnesses *witnesses
	lock      *hubLock
	epochs    *epochs
	writer    *writer
	pipeline  *pipeline
	installer *installer
}

// Open reads a satchel.yaml, and connects to the database that it names. The hub
// goes by the rules that Setup last installed, and takes only `database`,
// `mailbox`, `mirror`, `url`, `cycles`, `upstream`, `retain` and `hooks` straight from the file.
func Open(ctx context.Context, config string, options Options) (*Hub, error) {
	h, err := configure(config, options)
	if err != nil {
		return nil, err
	}
	h.store.db, err = connect(ctx, h.rules.Database, options)
	if err != nil {
		return nil, err
	}
	if err := h.upgrade(ctx); err != nil {
		return nil, errors.Join(err, h.store.db.Close())
	}
	h.pipeline.catchUpWithAbove(ctx)
	return h, nil
}

// configure returns a Hub that has no database yet.
func configure(config string, options Options) (*Hub, error) {
	file, err := rules.Load(config)
	if err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	return assemble(file, options), nil
}

// assemble gives each part of a Hub the parts that it uses.
func assemble(file *rules.File, options Options) *Hub {
	h := &Hub{options: options, rules: file, store: &store{}}
	h.rulesFile = &rulesFile{path: file.Path, warn: options.Warn, latest: file}
	h.mailbox = &ownMailbox{rules: file, store: h.store}
	h.notices = &noticeWriter{options: options, store: h.store, mailbox: h.mailbox}
	h.witnesses = &witnesses{options: options, rules: file, store: h.store, mailbox: h.mailbox}
	h.lock = &hubLock{store: h.store, witnesses: h.witnesses}
	h.epochs = &epochs{options: options, store: h.store, witnesses: h.witnesses, lock: h.lock}
	h.writer = &writer{store: h.store, lock: h.lock, epochs: h.epochs}
	h.pipeline = &pipeline{
		options: options, rules: file, rulesFile: h.rulesFile, store: h.store, mailbox: h.mailbox, writer: h.writer,
	}
	h.installer = &installer{options: options, rules: file, store: h.store}

	h.Nodes = &Nodes{
		options: options, rules: file, rulesFile: h.rulesFile, store: h.store, mailbox: h.mailbox,
		notices: h.notices, epochs: h.epochs, writer: h.writer, pipeline: h.pipeline,
	}
	h.Rejects = &Rejects{
		options: options, store: h.store, witnesses: h.witnesses, epochs: h.epochs, pipeline: h.pipeline,
	}
	h.Accounts = &Accounts{options: options, store: h.store, witnesses: h.witnesses, epochs: h.epochs, writer: h.writer}
	h.Routing = &Routing{options: options, store: h.store}
	return h
}

// Close ends the hub's connections.
func (h *Hub) Close() error { return h.store.db.Close() }
