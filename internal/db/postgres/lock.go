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

// lease is a variable for the sake of tests.
var lease = 25 * time.Second

const (
	beatsPerLease = 10
	mostOverruns  = 8
	// orphanGrace lets a short write finish that only happened to begin under the lock.
	orphanGrace = time.Second
	orphanPoll  = 20 * time.Millisecond
)

// lock is the hub's lock, while a connection of its own holds it.
type lock struct {
	db        *database
	mu        sync.Mutex
	session   *session
	heartbeat *time.Timer
}

// lockKey names an advisory lock of this hub, which shares its database with
// applications, and perhaps with hubs in other schemas.
func (db *database) lockKey(purpose string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("satchel\x00" + db.home + "\x00" + purpose))
	return int64(hash.Sum64() >> 1)
}

// The roles that mark gives.
const (
	holderRole = "holder"
	writerRole = "writer"
)

func (db *database) markClass(role string) int64 { return db.lockKey(role) >> 32 }

// mark returns the statement that shows a transaction to be this process's, in a role.
func (db *database) mark(role string) string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d, %d)", db.markClass(role), db.token)
}

func (db *database) Share(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_xact_lock_shared")
}

func (db *database) Exclude(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_xact_lock")
}

// locked reports whether this process has the hub's lock.
func (db *database) locked() bool {
	for range db.locks.Range {
		return true
	}
	return false
}

func (db *database) lock(ctx context.Context, function string) (func(), error) {
	defer db.targets.Clear()
	defer db.deferrable.Clear()
	defer db.reached.Store(nil)
	defer db.tenure.Add(1)
	defer db.lost.Store(0)
	defer db.prompt.Store(false)
	s, err := connect(ctx, db.locking, 0, func(s *session) error {
		return s.exec(beginWriting,
			"SELECT set_config(name, '0', true) "+
				"FROM unnest('{lock_timeout,statement_timeout,transaction_timeout}'::text[]) name "+
				"WHERE current_setting(name, true) <> '0'",
			numbered("SET LOCAL idle_in_transaction_session_timeout = ", lease.Milliseconds()),
			fmt.Sprintf("SELECT %s(%d)", function, db.lockKey("hub")),
			db.mark(holderRole))
	})
	if err != nil {
		return nil, err
	}
	if err := db.endOrphans(s); err != nil {
		s.close()
		return nil, err
	}
	held := &lock{db: db, session: s}
	held.mu.Lock()
	defer held.mu.Unlock()
	// The first beat comes at once: it ends the last query, whose snapshot would hold back VACUUM.
	held.heartbeat = time.AfterFunc(0, held.beat)
	db.locks.Store(held, nil)
	return held.release, nil
}

// orphansSQL lists the writers ($1) whose process is no holder ($2), and ends them if told to.
const orphansSQL = `
WITH marks AS MATERIALIZED (SELECT * FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
SELECT CASE WHEN %t THEN pg_terminate_backend(pid) END FROM marks
WHERE classid = $1::oid AND objid NOT IN (SELECT objid FROM marks WHERE classid = $2::oid)`

// endOrphans returns once no transaction is left of a process that has lost the hub's lock.
func (db *database) endOrphans(s *session) error {
	for began := time.Now(); ; time.Sleep(orphanPoll) {
		sql := fmt.Sprintf(orphansSQL, time.Since(began) > orphanGrace)
		orphans, err := s.rows(sql, db.markClass(writerRole), db.markClass(holderRole))
		if code(err) == insufficientPrivilege {
			return errors.Join(err, errors.New("a process that has lost the hub's lock is still in a transaction, "+
				"under another role: end that process, and give all of a hub's processes one role"))
		}
		if err != nil || len(orphans) == 0 {
			return err
		}
		db.tookOver.Store(true)
	}
}

func (db *database) TookOver() bool { return db.tookOver.Swap(false) }

// ping reports false if the connection has gone, and the lock with it.
func (l *lock) ping() bool {
	ctx, cancel := context.WithTimeout(context.Background(), lease)
	defer cancel()
	return l.session.conn.Exec(ctx, "SELECT").Close() == nil
}

func (l *lock) beat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session.pooled != nil && l.ping() {
		l.heartbeat.Reset(lease / beatsPerLease)
	}
}

func (l *lock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heartbeat.Stop()
	l.db.locks.Delete(l)
	l.session.close()
	if l.db.overran.Swap(false) {
		l.db.overruns.Add(1)
	} else {
		l.db.overruns.Store(0)
	}
}

func (l *lock) lost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session.pooled != nil && !l.ping()
}

// checkLocks fails if this process believes that it holds a lock, and does not.
func (db *database) checkLocks() error {
	for held := range db.locks.Range {
		if held.(*lock).lost() {
			return fmt.Errorf("%w: the connection that held the hub's lock was lost", engine.ErrTransient)
		}
	}
	return nil
}

func (tx *transaction) Claim(node int64) (bool, error) {
	row, err := tx.row("SELECT pg_try_advisory_xact_lock($1)", tx.db.lockKey(numbered("node ", node)))
	return err == nil && flag(row[0]), err
}
