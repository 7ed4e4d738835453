// Package postgres is the engine for a hub in PostgreSQL 13 or later. It needs
// no superuser or extension. docs/postgresql.md describes it.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/steps"
)

const (
	oldestServer = 130000
	// poolSize bounds the transactions at one time, unless the URL does.
	poolSize = 16
	// patience bounds work that has no context of its own.
	patience = 15 * time.Second
	// connectPatience bounds connecting, unless the URL does.
	connectPatience = 10 * time.Second
)

type database struct {
	url string
	// settings are those of each session, and stated names those that the URL gave.
	settings map[string]string
	stated   []string
	// patientSetting sets lock_timeout for a write to the ledger.
	patientSetting string
	// encoding is the database's, and characters has whether it holds each rune that was asked about.
	encoding   string
	characters sync.Map
	// token tells this process's transactions from another's.
	token int32
	// home is the schema that holds Satchel's objects.
	home string
	// Transactions use work. Locks and questions about types have pools of their
	// own, since whoever needs one may be holding a connection already.
	work, locking, asking *pgxpool.Pool

	types sync.Map // Column.Native → *pgvalue.Type
	// targets has each table's *target by its qualified name, since the last lock was taken.
	targets sync.Map
	// reached is the database's reach, likewise.
	reached atomic.Pointer[reach]
	// deferrable has, likewise, whether each unique index that has refused a write is.
	deferrable sync.Map
	// lost is the time.Duration that transactions have waited before they gave way, likewise.
	lost  atomic.Int64
	locks sync.Map // the set of each *lock that is held
	// prompt is set, likewise, while statements that may run triggers have met their locks early.
	prompt atomic.Bool
	// overran is set, likewise, once a transaction has stood idle past its limit, and
	// overruns counts the tenures in a row in which one has.
	overran  atomic.Bool
	overruns atomic.Int32
	// tookOver is set when a lock is taken while another process's transactions linger.
	tookOver atomic.Bool
	// tenure counts the locks taken and the migrations begun.
	tenure atomic.Int64
	// unflushed is set from a NoSync commit until the next lasting one.
	unflushed atomic.Bool
}

// Open connects to the hub at a postgres:// URL. No error shows its password.
func Open(ctx context.Context, url string) (engine.DB, error) {
	db := &database{url: url, token: rand.Int32()}
	config, err := db.configure()
	if err != nil {
		return nil, err
	}
	for _, pool := range []**pgxpool.Pool{&db.work, &db.locking, &db.asking} {
		*pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config.Copy())
		if err != nil {
			break
		}
	}
	if err == nil {
		err = db.findHome(ctx)
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok && unanswered(failure) {
		err = unreachable{&config.ConnConfig.Config}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the PostgreSQL database %q: %w", config.ConnConfig.Database, err), db.Close())
	}
	return db, nil
}

func (db *database) findHome(ctx context.Context) error {
	var row []any
	s, err := connect(ctx, db.work, 0, func(s *session) (err error) {
		row, err = s.row(`SELECT current_setting('server_version_num')::int, coalesce((
			SELECT nspname FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid WHERE c.oid = to_regclass('satchel_meta')
		), current_schema()), current_setting('server_encoding')`)
		return err
	})
	if err != nil {
		return err
	}
	s.close()
	if version := integer(row[0]); version < oldestServer {
		return fmt.Errorf("the server is PostgreSQL %d, and Satchel needs 13 or later", version/10000)
	}
	db.home, db.encoding = text(row[1]), text(row[2])
	if db.home == "" {
		return errors.New("no schema on the search path exists: create one for Satchel's tables, or put search_path in the URL")
	}
	return nil
}

// connect takes a connection and runs first on it. A pooled connection may have
// died unnoticed, or be left from a spell of read-only, and its fellows with it, so
// such a failure is tried afresh.
func connect(ctx context.Context, pool *pgxpool.Pool, tenure int64, first func(*session) error) (*session, error) {
	for again := true; ; again = false {
		pooled, err := pool.Acquire(ctx)
		if err != nil {
			return nil, classify(ctx, err)
		}
		s := &session{ctx: ctx, pooled: pooled, conn: pooled.Conn().PgConn(), statements: statementsOf(pooled.Conn().PgConn())}
		err = steps.Run(func() error { return s.enter(tenure) }, func() error { return first(s) })
		if err == nil {
			return s, nil
		}
		lost := s.conn.IsClosed() && ctx.Err() == nil || errors.Is(err, errReadOnly)
		s.close()
		if !lost || !again {
			return nil, err
		}
		pool.Reset()
	}
}

func (db *database) Traits() engine.Traits {
	return engine.Traits{LocksRows: true, DrawsKeysAhead: true, NeedsWriteOrder: true}
}

// Writers leaves half the pool to whoever only reads.
func (db *database) Writers() int {
	return max(min(runtime.GOMAXPROCS(0)+1, 8, int(db.work.Config().MaxConns)/2), 1)
}

// Stretch is short, since each version of a row that a transaction writes slows its
// further writes to that row.
func (db *database) Stretch() time.Duration { return 200 * time.Millisecond }

func (db *database) Dialect() sqltext.Dialect { return sqltext.Postgres }

// Close waits for transactions to end, and releases the locks still held.
func (db *database) Close() error {
	for held := range db.locks.Range {
		held.(*lock).release()
	}
	for _, pool := range []*pgxpool.Pool{db.work, db.locking, db.asking} {
		if pool != nil {
			pool.Close()
		}
	}
	return nil
}

// own returns the qualified name of one of Satchel's objects.
func (db *database) own(name string) string { return quote(db.home) + "." + quote(name) }

func numbered[N ~int | ~int64 | ~uint16 | ~uint32](prefix string, n N) string {
	return prefix + strconv.FormatInt(int64(n), 10)
}
