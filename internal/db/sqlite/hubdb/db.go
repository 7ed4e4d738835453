// Package hubdb is the engine for a hub that is a SQLite file.
//
// Start at db.go and tx.go, for connections and transactions. Capture is made in install.go from
// triggers.go, and checked in lapse.go; log.go describes the log that it writes, and entries.go
// reads that. rows.go reads and writes the user's rows, and alter.go runs a migration.
package hubdb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/system/disk"
)

const (
	// maxIdle is how many connections are kept between transactions.
	maxIdle = 4
	// busyTimeout is how long a transaction waits for an application's write lock.
	busyTimeout = time.Minute
	// settings keep SQLite's own wait short, since nothing can cancel it.
	settings = "PRAGMA busy_timeout = 50; PRAGMA cache_size = -16384"
)

type database struct {
	pacer lockPacer

	// path is absolute, and has no symbolic links.
	path   string
	extend sqlite.Extend
	// turn is held by the goroutine that has, or is next to get, the hub's lock.
	turn chan struct{}
	// held is the hub's lock, while this process believes that it has it.
	held atomic.Pointer[disk.Lease]
	// spill has transactions journal their savepoints in a file. It is set from the loss of
	// a savepoint to the next commit.
	spill atomic.Bool

	mu     sync.Mutex
	idle   []*connection
	closed bool
}

// connection remembers the pragmas that are costly to set again: each of them
// makes SQLite compile every statement anew.
type connection struct {
	conn *sqlite.Conn
	// wal is set once the database is known to be in WAL mode.
	wal         bool
	foreignKeys bool
	// deferred is set while statements compiled for deferred foreign keys are kept.
	deferred bool
	// searches counts the searches by key of each log.
	searches map[string]int
	unstable unstableIndexes
}

// Open opens a hub's database, which must exist, and changes nothing in it.
// extend may be nil.
func Open(path string, extend sqlite.Extend) (engine.DB, error) {
	if err := sqlite.CheckHubLibrary(); err != nil {
		return nil, err
	}
	db := &database{path: path, extend: extend, turn: make(chan struct{}, 1)}
	c, err := db.acquireConn()
	if err != nil {
		return nil, err
	}
	db.path = c.conn.Raw().GetFilename("main")
	db.releaseConn(c)
	return db, nil
}

func (db *database) Traits() engine.Traits { return engine.Traits{} }

func (db *database) Writers() int { return 1 }

// CommitInterval is how long the hub's applications may have to wait.
func (db *database) CommitInterval() time.Duration { return time.Second }

func (db *database) Dialect() sqltext.Dialect { return sqltext.SQLite }

// Close leaves the connections of open transactions to close when those end.
func (db *database) Close() (err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, c := range db.idle {
		err = errors.Join(err, c.conn.Close())
	}
	db.idle, db.closed = nil, true
	return err
}

// acquireConn returns the connection that was used last, whose cache is warmest.
func (db *database) acquireConn() (*connection, error) {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return nil, fmt.Errorf("%s has been closed", db.path)
	}
	if last := len(db.idle) - 1; last >= 0 {
		defer db.mu.Unlock()
		c := db.idle[last]
		db.idle = db.idle[:last]
		return c, nil
	}
	db.mu.Unlock()
	c, err := sqlite.Open(db.path, db.extend)
	if err != nil {
		return nil, err
	}
	if err := configure(c); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", db.path, err), c.Close())
	}
	return &connection{conn: c, searches: map[string]int{}}, nil
}

// configure readies a new connection.
func configure(c *sqlite.Conn) error {
	if err := sqlite.AddTrialFunctions(c.Raw()); err != nil {
		return err
	}
	if err := c.Script(readSchema); err != nil {
		return err
	}
	return c.Script(settings)
}

// releaseConn keeps a connection for reuse, or closes it.
func (db *database) releaseConn(c *connection) {
	db.mu.Lock()
	keep := !db.closed && len(db.idle) < maxIdle && !c.conn.InTransaction()
	if keep {
		db.idle = append(db.idle, c)
	}
	db.mu.Unlock()
	if !keep {
		_ = c.conn.Close() // its work is already committed or given up
	}
}

// readSchema has a connection read the schema, and so fails if the file is no database.
const readSchema = "SELECT count(*) FROM sqlite_master WHERE rowid = 1"

// retryWhileBusy runs step until the database is not busy.
func retryWhileBusy(ctx context.Context, step func() error) error {
	deadline := time.Now().Add(busyTimeout)
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := step()
		if !errors.Is(err, engine.ErrTransient) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// prepare sets the pragmas that cannot change within a transaction.
func (c *connection) prepare(ctx context.Context, mode engine.Mode) error {
	if mode == engine.Read {
		return nil
	}
	// A set-up that is refused, or only tried, leaves the journal as it found it.
	if !c.wal {
		step := c.useWAL
		if mode == engine.Migrate {
			step = c.checkDisk
		}
		if err := retryWhileBusy(ctx, step); err != nil {
			return err
		}
	}
	pragmas := "PRAGMA synchronous = FULL;"
	if mode.Has(engine.NoSync) {
		pragmas = "PRAGMA synchronous = NORMAL;"
	}
	foreignKeys := mode != engine.Migrate
	deferred := mode.Has(engine.DeferForeignKeys)
	stopsDeferring := c.deferred && !deferred
	if foreignKeys != c.foreignKeys || stopsDeferring {
		pragmas += fmt.Sprintf("PRAGMA foreign_keys = %t;", foreignKeys)
	}
	c.foreignKeys, c.deferred = foreignKeys, deferred
	return c.conn.Script(pragmas)
}

// checkDisk refuses a database that WAL may not be turned on for. Without WAL, a cycle would
// keep the hub's applications from writing for as long as it reads.
func (c *connection) checkDisk() error {
	network, err := c.conn.NetworkDiskWithoutWAL()
	if err != nil {
		return err
	}
	if network == "" {
		return nil
	}
	return fmt.Errorf("the hub's database is on a network disk (%s), where SQLite's WAL corrupts a database that two "+
		"machines open; move it to a local disk, or if only this machine ever opens it, "+
		"run PRAGMA journal_mode = WAL on it",
		network)
}

func (c *connection) useWAL() error {
	if err := c.checkDisk(); err != nil {
		return err
	}
	row, err := c.conn.Row("PRAGMA journal_mode = WAL")
	if err != nil {
		return fmt.Errorf("turn on SQLite's WAL: %w", err)
	}
	c.wal = row[0] == "wal"
	if !c.wal {
		return errors.New("SQLite cannot use its WAL for this database; move it to a local disk")
	}
	c.conn.ProtectWAL()
	return nil
}
