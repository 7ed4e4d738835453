// Package postgres is the engine for a hub in PostgreSQL 13 or later. It needs
// no superuser or extension. docs/postgresql.md describes it.
//
// Start at db.go and tx.go, for connections and transactions; session.go sends their statements.
// Capture is made in install.go from trigger.go, and checked in lapse.go; log_table.go describes the
// log that it writes, and log.go reads that. select.go and write.go read and write the user's rows,
// describe.go reads the schema, and alter.go runs a migration. lock.go has the hub's lock, and
// waits.go keeps Satchel out of the way of applications' locks.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
)

const (
	// oldestServer is the lowest server_version_num that is supported.
	oldestServer = 130000
	// poolSize is the most transactions at one time, unless the URL sets another number.
	poolSize = 16
	// defaultTimeout bounds work that has no context of its own.
	defaultTimeout = 15 * time.Second
	// connectTimeout bounds connecting, unless the URL does.
	connectTimeout = 10 * time.Second
)

// database implements engine.DB.
type database struct {
	url string
	// namespace is the schema that holds Satchel's objects.
	namespace string

	// Transactions use txPool. The hub's lock and lone queries have pools of their
	// own, since whoever needs one may be holding a connection already.
	txPool, lockPool, queryPool *pgxpool.Pool

	// settings are made in each session. settingsInURL names those that the URL gave.
	settings      map[string]string
	settingsInURL []string
	// setLedgerTimeout is the statement that sets lock_timeout for a write to the ledger.
	setLedgerTimeout string

	// encoding is the server's encoding of the database.
	encoding string
	// encodable remembers, for each rune that was asked about, whether the encoding has it.
	encodable sync.Map
	// types has the *pgvalue.Type for each Column.Native that has been resolved.
	types sync.Map

	// token tells this process's transactions from another's.
	token int32
	// locks is the set of each *hubLock that is held.
	locks sync.Map
	// tookOver is set when the hub's lock is taken while another process's transactions linger.
	tookOver atomic.Bool
	// generation goes up whenever the schema may have changed: when the hub's lock is taken,
	// and when a migration begins.
	generation atomic.Int64
	cache      lockCache

	// idledTooLong is set once a transaction has passed idleLimit, until the hub's lock is released.
	idledTooLong atomic.Bool
	// idleOverruns counts the releases in a row that found idledTooLong set.
	idleOverruns atomic.Int32
	// unflushed is set from a NoSync commit until the next durable one.
	unflushed atomic.Bool
}

// lockCache is what transactions have learned, and share, since the hub's lock was last taken.
type lockCache struct {
	// writeTraits has each table's *writeTraits, by its qualified name.
	writeTraits sync.Map
	sideEffects atomic.Pointer[sideEffects]
	// deferrable has, for each unique index that has refused a write, whether it is deferrable.
	deferrable sync.Map
	// timeLost is the time.Duration for which transactions have waited before they gave way.
	timeLost atomic.Int64
	// locksEarly is set while statements that may run triggers have reached their locks without delay.
	locksEarly atomic.Bool
}

func (c *lockCache) reset() {
	c.writeTraits.Clear()
	c.sideEffects.Store(nil)
	c.deferrable.Clear()
	c.timeLost.Store(0)
	c.locksEarly.Store(false)
}

// Open connects to the hub at a postgres:// URL. No error shows its password.
func Open(ctx context.Context, url string) (engine.DB, error) {
	db := &database{url: url, token: rand.Int32()}
	config, err := db.configure()
	if err != nil {
		return nil, err
	}
	if err := db.open(ctx, config); err != nil {
		err = fmt.Errorf("open the PostgreSQL database %q: %w", config.ConnConfig.Database, err)
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// open makes the pools, and the first connection.
func (db *database) open(ctx context.Context, config *pgxpool.Config) (err error) {
	for _, pool := range []**pgxpool.Pool{&db.txPool, &db.lockPool, &db.queryPool} {
		*pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config.Copy())
		if err != nil {
			return err
		}
	}
	err = db.readServer(ctx)
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok && isUnanswered(failure) {
		return unreachableError{&config.ConnConfig.Config}
	}
	return err
}

// serverSQL gives the server's version, the schema for Satchel's objects, and the encoding.
const serverSQL = `SELECT current_setting('server_version_num')::int, coalesce((
	SELECT nspname FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid
	WHERE c.oid = to_regclass('satchel_meta')
), current_schema()), current_setting('server_encoding')`

// readServer checks the server's version, and finds the namespace and the encoding.
func (db *database) readServer(ctx context.Context) error {
	row, err := queryRowOn(ctx, db.txPool, serverSQL)
	if err != nil {
		return err
	}
	if version := asInt(row[0]); version < oldestServer {
		return fmt.Errorf("the server is PostgreSQL %d, and Satchel needs 13 or later", version/10000)
	}
	db.namespace = asText(row[1])
	db.encoding = asText(row[2])
	if db.namespace == "" {
		return errors.New("no schema on the search path exists: " +
			"create one for Satchel's tables, or put search_path in the URL")
	}
	return nil
}

func (db *database) Traits() engine.Traits {
	return engine.Traits{LocksRows: true, DrawsKeysAhead: true, NeedsWriteOrder: true}
}

// Writers leaves half the pool to transactions that only read.
func (db *database) Writers() int {
	return max(min(runtime.GOMAXPROCS(0)+1, 8, int(db.txPool.Config().MaxConns)/2), 1)
}

// CommitInterval is short, since each version of a row that a transaction writes slows its
// further writes to that row.
func (db *database) CommitInterval() time.Duration { return 200 * time.Millisecond }

func (db *database) Dialect() sqltext.Dialect { return sqltext.Postgres }

// Close waits for transactions to end, and releases the locks still held.
func (db *database) Close() error {
	for held := range db.locks.Range {
		held.(*hubLock).release()
	}
	for _, pool := range []*pgxpool.Pool{db.txPool, db.lockPool, db.queryPool} {
		if pool != nil {
			pool.Close()
		}
	}
	return nil
}

// ownName returns the qualified name of one of Satchel's objects.
func (db *database) ownName(name string) string { return pgx.Identifier{db.namespace, name}.Sanitize() }
