// Package node runs a field site's three phases: pre-comms packs the application's transactions into
// files, comms exchanges files with the hub, and post-comms applies the hub's cycles. It reaches the
// node's database only through package store.
//
// Read node.go and state.go first, and then precomms.go, comms.go and postcomms.go. The other files
// are named for the step that they belong to:
//
//   - capture.go, mark.go and unlogged*.go turn the application's writes into transactions.
//   - takeback.go, cycle*.go and redo*.go are the three steps of post-comms. They write through
//     writer*.go, and savedrows.go keeps what the node has attached to rows meanwhile.
//   - survey*.go compares the rows of a refresh before post-comms takes the write lock.
//   - adopt*.go is the first sync of a database that already has rows.
//   - migration.go and catchup*.go serve an application that migrates before its hub does.
//   - fork.go handles a restored node, and restore*.go a restored hub.
package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/driver"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// ErrNotNode says that a database has no node in it.
var ErrNotNode = errors.New("it is not a Satchel node; make one with `satchel node add` at the hub, or `satchel join`")

// ErrSchema says that the node's schema is one that Satchel cannot work with.
var ErrSchema = store.ErrSchema

// Options adjust a Node. Each may be left out.
type Options struct {
	// Extend registers the application's functions and collations.
	Extend driver.Extend
	// Warn is told of trouble that heals by itself, such as a damaged file.
	Warn func(error)
	// Now is the node's clock.
	Now func() time.Time
}

// Node is an open node, for one goroutine at a time. Any number may be open on
// one database, in any processes.
type Node struct {
	path string
	db   store.DB
	warn func(error)
	now  func() time.Time

	inbox      inbox
	thin       thinCopies
	leases     leases
	migrations migrations

	// state and schema are as of the last transaction.
	state  *state
	schema *schema.NodeSchema
	// storedState is the JSON that state was read from.
	storedState string
	// lastCheck is what Mark last found.
	lastCheck logCheck
}

// Open opens an existing node.
func Open(path string, options Options) (*Node, error) {
	n, err := connect(path, options)
	if err != nil {
		return nil, err
	}
	if err := n.loadJoined(); err != nil {
		n.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return n, nil
}

// loadJoined is loadAndUpgrade for a node that must have its identity already.
func (n *Node) loadJoined() error {
	if err := n.loadAndUpgrade(context.Background()); err != nil {
		return err
	}
	if !n.Granted() {
		return unfinishedJoinError{}
	}
	return nil
}

// unfinishedJoinError is the ErrNotNode of a database that has begun to join.
type unfinishedJoinError struct{}

func (unfinishedJoinError) Is(target error) bool { return target == ErrNotNode }

func (unfinishedJoinError) Error() string {
	return "its join was cut off; run `satchel join` again with the same ticket"
}

// connect returns a Node that has not loaded its state. The database need not be a node yet.
func connect(path string, options Options) (*Node, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	db, err := driver.Open(path, options.Extend)
	if err != nil {
		return nil, err
	}
	path, err = canonicalPath(path)
	if err != nil {
		db.Close()
		return nil, err
	}
	n := &Node{path: path, db: db, warn: options.Warn, now: options.Now}
	n.inbox = inbox{n}
	n.thin = thinCopies{n}
	n.leases = leases{n}
	n.migrations = migrations{n}
	return n, nil
}

// canonicalPath makes every path to one database lead to one lock and one inbox.
func canonicalPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Close ends the connection.
func (n *Node) Close() error { return n.db.Close() }

// Name returns the node's name.
func (n *Node) Name() string { return n.state.Address.Node }

// Warn tells Options.Warn of trouble that heals by itself.
func (n *Node) Warn(err error) { n.warn(err) }

// Identity returns what a reader of the node's files needs: the node's address, key and schema.
func (n *Node) Identity() (txfile.Address, txfile.Key, *schema.NodeSchema) {
	return n.state.Address, n.state.key(), n.schema
}

// Lock waits until no other sync of this database runs. The caller holds the lock during the
// three phases.
func (n *Node) Lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = disk.Lock(ctx, n.path+"-lock", n.path)
	if err != nil {
		return nil, fmt.Errorf("wait for another sync of %s: %w", n.path, err)
	}
	return unlock, nil
}
