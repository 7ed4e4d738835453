package postgres

import (
	"context"
	"fmt"
	"hash/fnv"
	"sync"

	"github.com/satchel/satchel/internal/engine"
)

// lock is the hub's lock, while a connection of its own holds it.
type lock struct {
	db      *database
	mu      sync.Mutex
	session *session
}

// lockKey names an advisory lock of this hub, which shares its database with
// applications, and perhaps with hubs in other schemas.
func (db *database) lockKey(purpose string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte("satchel\x00" + db.home + "\x00" + purpose))
	return int64(hash.Sum64() >> 1)
}

func (db *database) Share(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_lock_shared")
}

func (db *database) Exclude(ctx context.Context) (func(), error) {
	return db.lock(ctx, "pg_advisory_lock")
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
	defer db.reached.Store(nil)
	defer db.tenure.Add(1)
	s, err := connect(ctx, db.locking, 0, func(s *session) error {
		return s.exec(
			"SELECT set_config(name, '0', false) FROM unnest('{lock_timeout,statement_timeout,idle_session_timeout,transaction_timeout}'::text[]) name "+
				"WHERE current_setting(name, true) <> '0'",
			fmt.Sprintf("SELECT %s(%d)", function, db.lockKey("hub")))
	})
	if err != nil {
		return nil, err
	}
	held := &lock{db: db, session: s}
	db.locks.Store(held, nil)
	return held.release, nil
}

// run reports false if the connection has gone, and the lock with it.
func (l *lock) run(sql string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return l.session.conn.Exec(ctx, sql).Close() == nil
}

func (l *lock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session.pooled != nil {
		l.db.locks.Delete(l)
		l.session.spoiled = !l.run("SELECT pg_advisory_unlock_all()")
		l.session.close()
	}
}

func (l *lock) lost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session.pooled != nil && !l.run("")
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
