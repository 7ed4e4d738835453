// Package client embeds a Satchel node in a Go application: a SQLite database
// that works offline, and exchanges its changes with a hub when it can.
//
// Get a Node from [Join] or [Open], write through [Node.DB], and call [Node.Sync] or [Node.Watch].
// A Node is safe for concurrent use, also beside other processes on the same
// file. The package never exits, and logs nothing.
package client

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/sequence"
)

// Errors to test for with errors.Is. None of them loses any work.
var (
	// ErrOffline says that the hub or its mailbox could not be reached.
	ErrOffline = comms.ErrOffline
	// ErrPaused says that the hub has stopped the node's exchange for now.
	ErrPaused = comms.ErrPaused
	// ErrUnadmitted says that a restored hub waits for `satchel node admit`.
	// It is a warning, unless the sync waits for verdicts.
	ErrUnadmitted = comms.ErrUnadmitted
	// ErrRevoked says that the hub no longer takes the node's key.
	ErrRevoked = comms.ErrRevoked
	// ErrTicket says that a ticket is mistyped, unknown, used or expired.
	ErrTicket = comms.ErrTicket
	// ErrNoKeys says that the node has too few keys left. The next sync asks for more.
	ErrNoKeys = sequence.ErrNoKeys
	// ErrSchema says that the node's schema is not one that the hub's changes fit.
	ErrSchema = node.ErrSchema
	// ErrNotNode says that a database has not joined a hub, or that its join was cut off.
	ErrNotNode = node.ErrNotNode
	// ErrBusy says that another connection has kept the database locked for too long.
	ErrBusy = engine.ErrTransient
)

var errClosed = fmt.Errorf("the node is closed: %w", fs.ErrClosed)

// Options adjust a Node. Every field may be left out.
type Options struct {
	// Extend registers the application's SQL functions and collations on each
	// connection: those of DB, and Satchel's own. The commit hook is Satchel's.
	Extend func(*sqlite3.SQLiteConn) error
	// Warn is told of problems that need no action, such as a damaged file that will be sent again.
	Warn func(error)
	// Hold, unless it is 0, is passed to Node.Hold before anything else happens.
	Hold uint32
	// Now is the clock by which the node dates what it keeps.
	Now func() time.Time
}

func (o Options) forNode() node.Options {
	return node.Options{Extend: o.Extend, Warn: o.Warn, Now: o.Now}
}

// Node is an open node.
type Node struct {
	path, name string
	options    Options
	db         *sql.DB

	// closing ends with Close, which then waits for the users of connections.
	closing context.Context
	cancel  context.CancelCauseFunc
	users   sync.WaitGroup

	mutex sync.Mutex
	// via is the result of Via, as of the last call that has ended.
	via string
	// idle holds the connections that no call is using.
	idle []*node.Node
}

// maxIdle is enough for a sync, a watch and the application's own calls.
const maxIdle = 3

// Open opens a database that `satchel node add` or Join has made.
func Open(path string, options Options) (*Node, error) {
	site, err := node.Open(path, options.forNode())
	if err != nil {
		return nil, err
	}
	return start(site, path, options)
}

// start returns a Node whose first connection is site.
func start(site *node.Node, path string, options Options) (*Node, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, errors.Join(err, site.Close())
	}
	if options.Hold != 0 {
		if err := site.Hold(context.Background(), options.Hold); err != nil {
			return nil, errors.Join(err, site.Close())
		}
	}
	n := &Node{path: path, name: site.Name(), via: site.Via(), options: options, idle: []*node.Node{site}}
	n.db = sql.OpenDB(connector{path, options.Extend})
	n.closing, n.cancel = context.WithCancelCause(context.Background())
	return n, nil
}

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

// Via returns the URL or folder by which the node first tries to reach its hub
// unless told otherwise. It is empty if the hub had neither to give.
func (n *Node) Via() string {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.via
}

// Close stops any Sync or Watch, waits for them, and closes DB. It must not be
// called from one of their callbacks.
func (n *Node) Close() error {
	n.mutex.Lock()
	n.cancel(errClosed)
	idle := n.idle
	n.idle = nil
	n.mutex.Unlock()
	err := n.db.Close()
	n.users.Wait()
	for _, site := range idle {
		err = errors.Join(err, site.Close())
	}
	return err
}

// use runs work on a connection of its own, so that no call waits behind
// another, with a context that Close ends.
func (n *Node) use(ctx context.Context, work func(context.Context, *node.Node) error) error {
	site, err := n.addUser()
	if err != nil {
		return err
	}
	defer n.users.Done()
	if site == nil {
		site, err = node.Open(n.path, n.options.forNode())
		if err != nil {
			return err
		}
	}
	defer n.release(site)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(n.closing, func() { cancel(errClosed) })
	defer stop()
	return work(ctx, site)
}

// addUser counts one more user, for whom Close must wait. It returns an idle connection, or nil if there is none.
func (n *Node) addUser() (*node.Node, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.closing.Err() != nil {
		return nil, errClosed
	}
	n.users.Add(1)
	last := len(n.idle) - 1
	if last < 0 {
		return nil, nil
	}
	site := n.idle[last]
	n.idle = n.idle[:last]
	return site, nil
}

// release keeps a connection for the next call, or closes it if enough are idle.
func (n *Node) release(site *node.Node) {
	n.mutex.Lock()
	n.via = site.Via()
	keep := n.closing.Err() == nil && len(n.idle) < maxIdle
	if keep {
		n.idle = append(n.idle, site)
	}
	n.mutex.Unlock()
	if !keep {
		_ = site.Close() // its work is committed
	}
}

func (n *Node) warn(err error) {
	if n.options.Warn != nil {
		n.options.Warn(err)
	}
}

// NextID reserves a key for a new row of a table. No site is given it again.
// It is a transaction of its own: inside one of the application's, read the
// view satchel_next_id instead.
func (n *Node) NextID(ctx context.Context, table string) (int64, error) {
	blocks, err := n.Reserve(ctx, table, 1)
	if err != nil {
		return 0, err
	}
	return blocks[0].Next, nil
}

// Reserve is NextID for count keys at once. If there are too few it takes none.
func (n *Node) Reserve(ctx context.Context, table string, count int64) (blocks []sequence.Block, err error) {
	err = n.use(ctx, func(ctx context.Context, site *node.Node) error {
		blocks, err = site.Reserve(ctx, table, count)
		return err
	})
	return blocks, err
}

// Request queues a request for the hub, as a transaction of its own, and returns
// its id in the table satchel_requests, where the result will be.
func (n *Node) Request(ctx context.Context, name string, args map[string]any) (id int64, err error) {
	err = n.use(ctx, func(ctx context.Context, site *node.Node) error {
		id, err = site.Request(ctx, name, args)
		return err
	})
	return id, err
}

// Hold keeps the node at or below a schema version until Hold is called again;
// 0 lets it follow the hub. Meanwhile its work goes up, and whatever the hub
// has sent since the change of schema waits.
func (n *Node) Hold(ctx context.Context, version uint32) error {
	return n.use(ctx, func(ctx context.Context, site *node.Node) error { return site.Hold(ctx, version) })
}

// Uninstall takes Satchel out of the database at path, and leaves its tables
// and rows. Unless forced, it refuses while work is pending.
func Uninstall(ctx context.Context, path string, force bool, options Options) error {
	site, err := node.Open(path, options.forNode())
	if err != nil {
		return err
	}
	defer site.Close()
	return site.Uninstall(ctx, force)
}
