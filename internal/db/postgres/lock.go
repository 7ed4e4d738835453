package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// The hub's lock is an advisory lock, held by a transaction that does nothing else. The
// server ends that transaction when it has been idle for a lease, so a process that is
// frozen or cut off loses the lock, while one that is only slow keeps it by a heartbeat.
//
// A process also marks that transaction, and each that writes under the lock, with
// advisory locks that bear a token of its own. Whoever gets the hub's lock first ends the
// writers whose process no longer holds it. A writer makes sure of the lock before it
// commits, so it either commits before the next holder starts, or never.

// lease is how long the lock's transaction may stand idle. It is a variable for the sake of tests.
var lease = 25 * time.Second

const (
	beatsPerLease = 10
	// An orphan is a transaction that writes for a process which no longer has the hub's lock.
	// orphanGrace lets a short write finish that only happened to begin under the lock.
	orphanGrace = time.Second
	orphanPoll  = 20 * time.Millisecond
)

// hubLock is the hub's lock, while a connection of its own holds it.
type hubLock struct {
	db        *database
	mu        sync.Mutex
	session   *session
	heartbeat *time.Timer
}

// lockKey names an advisory lock of this hub, which shares its database with
// applications, and perhaps with hubs in other schemas.
func (db *database) lockKey(purpose string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("satchel\x00" + db.namespace + "\x00" + purpose))
	return int64(hash.Sum64() >> 1)
}

// The roles of a transaction, for markSQL.
const (
	holderRole = "holder"
	writerRole = "writer"
)

// markClass returns the first half of the key of a role's advisory locks. The token is the second.
func (db *database) markClass(role string) int64 { return db.lockKey(role) >> 32 }

// markSQL returns the statement that shows a transaction to be this process's, in a role.
func (db *database) markSQL(role string) string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d, %d)", db.markClass(role), db.token)
}

func (db *database) LockShared(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_xact_lock_shared")
}

func (db *database) LockExclusive(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_xact_lock")
}

// holdsLock reports whether this process has the hub's lock.
func (db *database) holdsLock() bool {
	for range db.locks.Range {
		return true
	}
	return false
}

// lock waits for the hub's lock, which it takes with the named function of the server's.
func (db *database) lock(ctx context.Context, function string) (release func(), err error) {
	defer db.cache.reset()
	defer db.generation.Add(1)
	const noTimeouts = "SELECT set_config(name, '0', true) " +
		"FROM unnest('{lock_timeout,statement_timeout,transaction_timeout}'::text[]) name " +
		"WHERE current_setting(name, true) <> '0'"
	setLease := numbered("SET LOCAL idle_in_transaction_session_timeout = ", lease.Milliseconds())
	take := fmt.Sprintf("SELECT %s(%d)", function, db.lockKey("hub"))
	s, err := connect(ctx, db.lockPool, noGeneration, func(s *session) error {
		return s.exec(beginWriting, noTimeouts, setLease, take, db.markSQL(holderRole))
	})
	if err != nil {
		return nil, err
	}
	if err := db.terminateOrphans(s); err != nil {
		s.close()
		return nil, err
	}
	held := &hubLock{db: db, session: s}
	held.mu.Lock()
	defer held.mu.Unlock()
	// The first beat comes at once: it ends the last query, whose snapshot would hold back VACUUM.
	held.heartbeat = time.AfterFunc(0, held.renew)
	db.locks.Store(held, nil)
	return held.release, nil
}

// orphansSQL lists the writers ($1) whose process is no holder ($2), and ends them if told to.
const orphansSQL = `
WITH marks AS MATERIALIZED (SELECT * FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT CASE WHEN %t THEN pg_terminate_backend(pid) END FROM marks
WHERE classid = $1::oid AND objid NOT IN (SELECT objid FROM marks WHERE classid = $2::oid)`

// terminateOrphans returns once no transaction is left of a process that has lost the hub's lock.
func (db *database) terminateOrphans(s *session) error {
	for began := time.Now(); ; time.Sleep(orphanPoll) {
		sql := fmt.Sprintf(orphansSQL, time.Since(began) > orphanGrace)
		orphans, err := s.rows(sql, db.markClass(writerRole), db.markClass(holderRole))
		if sqlState(err) == insufficientPrivilege {
			return errors.Join(err, errors.New("a process that has lost the hub's lock is still in a transaction, "+
				"under another role: end that process, and give all of a hub's processes one role"))
		}
		if err != nil {
			return err
		}
		if len(orphans) == 0 {
			return nil
		}
		db.tookOver.Store(true)
	}
}

func (db *database) TookOver() bool { return db.tookOver.Swap(false) }

// ping reports false if the connection has gone, and the lock with it.
func (l *hubLock) ping() bool {
	ctx, cancel := context.WithTimeout(context.Background(), lease)
	defer cancel()
	return l.session.conn.Exec(ctx, "SELECT").Close() == nil
}

// renew is one beat of the heartbeat. It schedules the next, unless the lock has gone.
func (l *hubLock) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isReleased() {
		return
	}
	if l.ping() {
		l.heartbeat.Reset(lease / beatsPerLease)
	}
}

func (l *hubLock) isReleased() bool { return l.session.pooled == nil }

func (l *hubLock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heartbeat.Stop()
	l.db.locks.Delete(l)
	l.session.close()
	l.db.adjustIdleLimit()
}

// isLost reports whether the lock has gone without being released.
func (l *hubLock) isLost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isReleased() {
		return false
	}
	return !l.ping()
}

// checkLocks fails if this process believes that it holds a lock, and does not.
func (db *database) checkLocks() error {
	for held := range db.locks.Range {
		if held.(*hubLock).isLost() {
			return fmt.Errorf("%w: the connection that held the hub's lock was lost", engine.ErrTransient)
		}
	}
	return nil
}

func (tx *transaction) Claim(node engine.NodeID) (bool, error) {
	row, err := tx.session.row("SELECT pg_try_advisory_xact_lock($1)", tx.db.lockKey(numbered("node ", node)))
	if err != nil {
		return false, err
	}
	return asBool(row[0]), nil
}
