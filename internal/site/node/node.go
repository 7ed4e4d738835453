// Package node is a field site: pre-comms, its side of comms, and post-comms.
package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"github.com/satchel/satchel/internal/site/driver"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// format is the version of a node's own tables.
const format = 2

// errNotNode says that a database has no node in it.
var errNotNode = errors.New("it is not a Satchel node; make one with `satchel node add` at the hub, or `satchel join`")

// ErrSchema says that the node's schema is one that Satchel cannot work with.
var ErrSchema = store.ErrSchema

// Options adjust a Node. Each may be left out.
type Options struct {
	// Extend registers the application's functions and collations.
	Extend driver.Extend
	// Warn is told of trouble that heals by itself, such as a damaged file.
	Warn func(error)
	Now  func() time.Time
}

// Node is an open node, for one goroutine at a time. Any number may be open on
// one database, in any processes.
type Node struct {
	Options
	path string
	db   store.DB
	// state and schema are as of the last transaction.
	state  *state
	schema *schema.Node
	// stored is the JSON that state was read from.
	stored string
	// looked is what Mark last found.
	looked looked
}

// state is the node's identity, and how far it has got.
type state struct {
	Format int `json:"Format"`
	versions
	contact
	// Address is that of its own files.
	Address txfile.Address `json:"Address"`
	Key     []byte         `json:"Key"`
	// Via is a URL or a mailbox folder that the node was given, beside the hub's own URLs.
	Via string `json:"Via"`
	// Retain is the hub's.
	Retain time.Duration `json:"Retain"`
	Schema uint32        `json:"Schema"`
	// Hold is the highest schema version that the application takes, or 0 for any.
	Hold uint32 `json:"Hold,omitempty"`

	// Cycle is the last that it has applied.
	Cycle txfile.Position `json:"Cycle"`
	// Last is its last file, and Said what that file says beside transactions.
	Last txfile.Position `json:"Last"`
	Said string          `json:"Said,omitempty"`
	// Acked is the number of the last file that the hub has.
	Acked uint64 `json:"Acked"`
	// Packed counts its transactions that are in files, and Verdicts those settled.
	Packed   uint64 `json:"Packed"`
	Verdicts uint64 `json:"Verdicts"`
	// Outs has what it has reported to be out of its tables, oldest first.
	Outs []out `json:"Outs,omitempty"`

	// Stranded lists the pending transactions that use a row which the hub has since
	// removed. They stay out of the tables, since the key may go to another row.
	Stranded []uint64 `json:"Stranded,omitempty"`

	Keys map[txfile.TableID]*usage `json:"Keys,omitempty"`
	// Restored is set until a restored hub has been told which keys it leased.
	Restored bool `json:"Restored,omitempty"`
	// Ended is the hub's last word of ended keys, which it keeps for a restore.
	Ended []byte `json:"Ended,omitempty"`
	// LostAt is its last cycle from a past that the hub has lost, from the word of that until the refresh.
	LostAt uint64 `json:"LostAt,omitempty"`
	// Refused describes the changes that are set aside, and Forsaken counts the
	// rows of those that an operator has discarded.
	Refused  *protocol.Refused `json:"Refused,omitempty"`
	Forsaken int               `json:"Forsaken,omitempty"`
	// Lapsed is set while it waits for its rows to be compared with the hub's, and
	// Surveyed once it has told the hub where they differ.
	Lapsed   bool `json:"Lapsed,omitempty"`
	Surveyed bool `json:"Surveyed,omitempty"`
	// Suspects has the tables that a lapse concerns while there are no checksums, or
	// none if it may concern any.
	Suspects []txfile.TableID `json:"Suspects,omitempty"`
	// OwnMigrations names those in its journals for which it does not wait, and OwnColumns
	// counts its own columns, as of its last search for unlogged writes.
	OwnMigrations []string               `json:"OwnMigrations,omitempty"`
	OwnColumns    map[txfile.TableID]int `json:"OwnColumns,omitempty"`
	// OwnVersion is a user_version above the hub's for which it does not wait.
	OwnVersion int64 `json:"OwnVersion,omitempty"`
	// Altered has the tables that the hub has altered, and the application has not rebuilt since,
	// each with its new columns.
	Altered map[txfile.TableID][]txfile.ColumnID `json:"Altered,omitempty"`
	// Migrated is its last transaction with unlogged work after a migration. Such work is redone.
	Migrated uint64 `json:"Migrated,omitempty"`
	// Adopt is set until the first fill of a database that has rows of its own.
	Adopt bool `json:"Adopt,omitempty"`
	// Joiner is the secret by which a join that was cut off can be run again.
	Joiner []byte `json:"Joiner,omitempty"`
	// LastSync is as of its last download. See lastCall for the latest.
	LastSync time.Time `json:"LastSync,omitzero"`
}

// out says which transactions those after After were not written on top of.
type out struct {
	After uint64   `json:"After"`
	Txs   []uint64 `json:"Txs"`
}

func (s *state) key() txfile.Key { return txfile.Key(s.Key) }

// Open opens an existing node.
func Open(path string, options Options) (*Node, error) {
	n, err := connect(path, options)
	if err != nil {
		return nil, err
	}
	err = n.loadAndMigrate(context.Background())
	if err == nil && n.state.Key == nil {
		err = errors.New("its join was cut off; run `satchel join` again with the same ticket")
	}
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return n, nil
}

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
	return &Node{Options: options, path: path, db: db}, nil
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

// Lock waits until no other sync of this database runs. The three phases, and
// Uninstall, are called under it.
func (n *Node) Lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = disk.Lock(ctx, n.path+"-lock", n.path)
	if err != nil {
		return nil, fmt.Errorf("wait for another sync of %s: %w", n.path, err)
	}
	return unlock, nil
}

// load reads the state, and the schema if that has changed.
func (n *Node) load() error {
	installed, err := n.db.Installed()
	if err != nil {
		return err
	}
	if !installed {
		return errNotNode
	}
	s := &state{}
	stored, err := n.read("state", s)
	if err != nil {
		return err
	}
	if s.Format > format {
		return fmt.Errorf("it has format %d, and this Satchel reads %d; upgrade Satchel", s.Format, format)
	}
	if n.schema == nil || n.schema.Version != s.Schema || n.state.Cycle != s.Cycle {
		n.schema = &schema.Node{}
		if _, err := n.read("schema", n.schema); err != nil {
			n.schema = nil
			return err
		}
	}
	n.state, n.stored = s, stored
	return nil
}

func (n *Node) read(name string, into any) (string, error) {
	text, found, err := n.db.Document(name)
	if err != nil {
		return "", err
	}
	if !found {
		return "", errors.New("its table satchel_node has been emptied; restore it from a backup, or add the node again")
	}
	return text, json.Unmarshal([]byte(text), into)
}

func (n *Node) write(name string, v any, unless string) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if string(data) == unless {
		return nil
	}
	return n.db.SetDocument(name, string(data))
}

// update runs work in a write transaction, with the state as it then is, and
// saves the state with it. Within another update, it is a part of that one.
func (n *Node) update(ctx context.Context, point string, work func() error) error {
	if n.db.InTransaction() {
		return work()
	}
	return n.withState(ctx, work, func(all func() error) error { return n.db.Transact(ctx, point, all) })
}

// updateIfNeeded is update for work that often has nothing to write. It takes the write lock
// only at its first write, since holding it fails the application's deferred transactions.
// The work is run again if another connection has written by then.
func (n *Node) updateIfNeeded(ctx context.Context, point string, work func() error) error {
	transact := func(all func() error) error {
		return n.db.Deferred(func() error {
			if err := all(); err != nil {
				return err
			}
			return n.db.Commit(ctx, point)
		})
	}
	err := n.withState(ctx, work, transact)
	if errors.Is(err, engine.ErrTransient) {
		return n.update(ctx, point, work)
	}
	return err
}

// withState has transact run the work between the loading and the saving of the state.
func (n *Node) withState(ctx context.Context, work func() error, transact func(all func() error) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	save := func() error { return n.write("state", n.state, n.stored) }
	err := transact(func() error { return steps.Run(n.load, work, save) })
	if err != nil {
		n.schema = nil // it may be one that was rolled back
		return errors.Join(err, n.load())
	}
	return nil
}
