// Package office is the hub itself: set-up, nodes, cycles, rejects,
// and comms over HTTP. A Hub is safe for concurrent use, and any number of
// processes may work on one hub. It never exits, and logs nothing unasked.
package office

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/db/sqlite/hubdb"
	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/line/mailbox/s3"
	"github.com/satchel/satchel/internal/system/disk"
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
	Extend func(*sqlite3.SQLiteConn) error
	// Warn is told of trouble that stops nothing, such as a damaged file.
	Warn func(error)
	// MaxTransaction bounds the bytes of one of a node's transactions, counting 128 for each
	// change beside its values. A file with a larger one is set aside. The default is 2 GiB.
	MaxTransaction int64
	// Now is the clock by which history is kept and purged.
	Now func() time.Time
}

// Hub is an open hub.
type Hub struct {
	options   Options
	rules     *rules.File
	db        engine.DB
	addresses addresses

	mutex sync.Mutex
	box   mailbox.Mailbox
}

// Open reads a satchel.yaml, and connects to the database that it names. The hub
// goes by the rules that Setup last installed, and takes only `database`,
// `mailbox`, `mirror`, `url`, `cycles`, `retain` and `hooks` straight from the file.
func Open(ctx context.Context, config string, options Options) (*Hub, error) {
	h, err := configure(config, options)
	if err != nil {
		return nil, err
	}
	h.db, err = connect(ctx, h.rules.Database, options)
	if err != nil {
		return nil, err
	}
	if err := h.upgrade(ctx); err != nil {
		return nil, errors.Join(err, h.db.Close())
	}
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
	return &Hub{options: options, rules: file}, nil
}

func isPostgres(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

func connect(ctx context.Context, database string, options Options) (engine.DB, error) {
	if isPostgres(database) {
		return postgres.Open(ctx, database)
	}
	return hubdb.Open(database, options.Extend)
}

// Close ends the hub's connections.
func (h *Hub) Close() error { return h.db.Close() }

func (h *Hub) inBucket() bool { return strings.HasPrefix(h.rules.Mailbox, "s3://") }

// mailbox opens the hub's own, and makes its folder if that has gone.
func (h *Hub) mailbox(ctx context.Context) (box mailbox.Mailbox, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.inBucket() {
		if err := disk.MkdirAll(h.rules.Mailbox); err != nil {
			return nil, fmt.Errorf("make the mailbox: %w", err)
		}
	}
	if h.box != nil {
		return h.box, nil
	}
	if h.inBucket() {
		box, err = s3.Open(ctx, h.rules.Mailbox)
	} else {
		box, err = mailbox.Folder(h.rules.Mailbox)
	}
	if err != nil {
		return nil, err
	}
	h.box = h.withMirror(box)
	return h.box, nil
}

// view is a transaction on a hub that is set up.
type view struct {
	ledger ledger.Ledger
	state  *ledger.State
}

func (v *view) plan() (*plan.Plan, error) {
	p, err := v.ledger.Meta().Plan()
	if err == nil && p == nil {
		return nil, ErrNotSetUp
	}
	return p, err
}

// newView reads the hub's state through a transaction.
func newView(tx engine.Tx) (v *view, err error) {
	v = &view{ledger: ledger.Ledger{Tx: tx}}
	v.state, err = v.ledger.Meta().State()
	return v, err
}

// transact runs work in a transaction, and commits it.
func (h *Hub) transact(ctx context.Context, mode engine.Mode, work func(*view) error) error {
	tx, err := h.db.Begin(ctx, mode)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	v, err := newView(tx)
	if err != nil {
		return err
	}
	if err := work(v); err != nil {
		return err
	}
	return tx.Commit()
}

// read runs work on a snapshot. It waits for no writer, and may run work again.
func (h *Hub) read(ctx context.Context, work func(*view) error) error {
	return persist(ctx, func() error { return h.transact(ctx, engine.Read, work) })
}

// write runs work in one transaction, while no cycle runs. It may run work again.
func (h *Hub) write(ctx context.Context, work func(*view) error) error {
	return h.alone(ctx, func() error { return h.transact(ctx, engine.ReadWrite, work) })
}

// alone runs work under the hub's lock, with no one else. It may run work again.
func (h *Hub) alone(ctx context.Context, work func() error) error {
	err := h.heedWitnesses(ctx, false)
	if err != nil && !errors.Is(err, ErrNotSetUp) && !errors.Is(err, ledger.ErrOldFormat) {
		return err
	}
	return h.exclusively(ctx, work)
}

// exclusively is alone for a caller that has heeded the witnesses itself.
func (h *Hub) exclusively(ctx context.Context, work func() error) error {
	return locked(ctx, h.db.Exclude, func() error {
		defer h.updateWitnesses(ctx)
		return work()
	})
}

func locked(ctx context.Context, lock func(context.Context) (func(), error), work func() error) error {
	return persist(ctx, func() error {
		release, err := lock(ctx)
		if err != nil {
			return err
		}
		defer release()
		return work()
	})
}

// patience is how long a hub keeps trying through deadlocks and restarts.
const patience = 2 * time.Minute

// persist runs work again for as long as it fails in passing.
func persist(ctx context.Context, work func() error) error {
	var since time.Time
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		began := time.Now()
		err := work()
		if !errors.Is(err, engine.ErrTransient) {
			return err
		}
		noteWait(ctx, err, time.Since(began))
		if since.IsZero() {
			defer noteWait(ctx, nil, 0)
			since = time.Now()
		} else if time.Since(since) > patience {
			return fmt.Errorf("%w; nothing is lost, so try again later", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
