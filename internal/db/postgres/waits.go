package postgres

import (
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// No transaction of Satchel's waits long for a lock, since applications queue behind it.
//
// The victim of a deadlock is the session that finds it, and a session checks only once:
// when it has waited for deadlock_timeout. So a transaction polls the other
// sessions' waits, ends its own before any of them is that old, and starts nothing
// while one is about to be.
//
// It cannot poll while a trigger runs, which may be for long. So where the database has
// triggers, a statement that may run one does not wait at all, until such a statement has
// been seen to reach its lock promptly.

const (
	// longestWait bounds every wait. Half of deadlock_timeout does too.
	longestWait = 400 * time.Millisecond
	// shortestWait is the least that lock_timeout can be.
	shortestWait = time.Millisecond
	// A transaction that gives way starts at firstWait, and waits longer as its process
	// loses time to locks: up to quietWait, or longestWait if others are queueing too,
	// as they do for a row that is in demand.
	firstWait = 50 * time.Millisecond
	quietWait = 100 * time.Millisecond
	// Once maxTimeLost has been lost since the hub's lock was taken, a wait is lastWait, so
	// that many nodes behind one lock do not delay the cycle by a wait each.
	maxTimeLost = 1500 * time.Millisecond
	lastWait    = 10 * time.Millisecond
	// maxPauses bounds how often in a row a transaction stands still to let deadlock checks pass.
	maxPauses = 4
)

// waitersSQL gives a row for this session's deadlock_timeout, and for any other that a role
// or the database sets. It has three times, in milliseconds:
//
//   - that timeout;
//   - the age of the oldest wait in this database whose deadlock check may be yet to come;
//   - if this transaction is in anyone's way, how long until the checks that are about due have passed.
//
// PostgreSQL 13 does not say when a wait began, so there it is taken to be as old as this
// transaction, and the third is unknown. Waits for the hub's lock ($1) do not count.
const waitersSQL = `
WITH locks AS MATERIALIZED (TABLE pg_locks),
here AS (SELECT oid FROM pg_database WHERE datname = current_database()),
settings(value) AS (SELECT current_setting('deadlock_timeout') UNION
	SELECT split_part(setting, '=', 2) FROM pg_db_role_setting, unnest(setconfig) setting
	WHERE setdatabase IN (0, (TABLE here)) AND starts_with(setting, 'deadlock_timeout=')),
waits(pid, age) AS MATERIALIZED (
	SELECT pid, clock_timestamp() - (to_jsonb(l) ->> 'waitstart')::timestamptz
	FROM locks l WHERE NOT granted AND (locktype, classid, objsubid) IS DISTINCT FROM ('advisory', $1::oid, 1)
		AND pid IN (SELECT pid FROM locks WHERE database = (TABLE here)))
SELECT (extract(epoch FROM timeout) * 1000)::bigint,
	(SELECT extract(epoch FROM max(coalesce(age, least(clock_timestamp() - now(), timeout)))) * 1000 FROM waits
		WHERE age IS NULL OR age < timeout * 1.5)::bigint,
	(SELECT extract(epoch FROM timeout * 1.1 - min(age)) * 1000 FROM waits
		WHERE age BETWEEN timeout * 0.8 AND timeout * 1.1
			AND EXISTS (SELECT FROM waits WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))))::bigint
FROM settings, CAST(value || CASE WHEN value ~ '\d\s*$' THEN 'ms' ELSE '' END AS interval) timeout`

// waiters is what a connection last saw of the other sessions' waits for locks.
type waiters struct {
	// staleAt is when the connection must poll again.
	staleAt time.Time
	// queueing is set if any session was waiting.
	queueing bool
	// safeWait is how long a wait may last that begins before staleAt.
	safeWait time.Duration
	// margin is how long a statement may run before it waits.
	margin time.Duration
	// pause is how long the transaction should stand still, to let deadlock checks pass.
	pause time.Duration
}

// lockWaits is how a transaction waits for locks.
type lockWaits struct {
	db *database
	// maxWait, if set, lowers longestWait.
	maxWait time.Duration
	// yielding is set once the transaction gives way to applications.
	yielding bool
	// setting is the statement that last set lock_timeout, if it still holds.
	setting string
	// sentAt is when the last round trip began.
	sentAt time.Time
	// mayRunTrigger is set if that round trip may have run a trigger of the user's.
	mayRunTrigger bool
}

func (tx *transaction) YieldLocks() { tx.session.waits.yielding = true }

// hasTriggers reports whether the database is known to have triggers or rules of the user's.
func (db *database) hasTriggers() bool {
	effects := db.cache.sideEffects.Load()
	return effects != nil && effects.exist()
}

// refreshWaiters polls the other sessions' waits, if that is due.
func (s *session) refreshWaiters() error {
	if s.conn.TxStatus() != txOpen || time.Now().Before(s.waiters.staleAt) {
		return nil
	}
	for pauses := 0; ; pauses++ {
		seen, err := s.queryWaiters()
		if err != nil {
			return err
		}
		if seen.pause == 0 || pauses == maxPauses {
			*s.waiters = seen
			return nil
		}
		time.Sleep(min(seen.pause, longestWait))
	}
}

// queryWaiters runs waitersSQL ahead of what is queued.
func (s *session) queryWaiters() (waiters, error) {
	queued, waits := s.queued, s.waits
	defer func() { s.queued, s.waits = queued, waits }()
	s.queued, s.waits = nil, nil
	rows, err := s.rows(waitersSQL, waits.db.lockKey("hub")>>32)
	seen := waiters{safeWait: longestWait, margin: quietWait}
	for _, row := range rows {
		timeout, oldest := milliseconds(row[0]), milliseconds(row[1])
		// The last quarter is for the time until the next poll, and for statements that run before they wait.
		seen.safeWait = max(min(seen.safeWait, timeout*3/4-oldest, timeout/2), shortestWait)
		seen.margin = min(seen.margin, timeout/10)
		seen.pause = max(seen.pause, milliseconds(row[2]))
		seen.queueing = seen.queueing || row[1] != nil
	}
	seen.staleAt = time.Now().Add(seen.margin)
	return seen, err
}

func milliseconds(v any) time.Duration { return time.Duration(asInt(v)) * time.Millisecond }

// lockTimeout returns how long the next statement may wait for each lock.
func (s *session) lockTimeout() time.Duration {
	wait := s.waiters.safeWait
	if s.waits.maxWait > 0 {
		wait = min(wait, s.waits.maxWait)
	}
	lost := time.Duration(s.waits.db.cache.timeLost.Load())
	switch {
	case !s.waits.yielding:
		return wait
	case lost > maxTimeLost:
		return min(wait, lastWait)
	case s.waiters.queueing:
		return min(wait, firstWait+lost)
	}
	return min(wait, firstWait+lost, quietWait)
}

// lockingClause ends a query that locks rows of a table, which goes by its name. It takes
// them in the order of their keys, as applications do that avoid deadlocks.
func (s *session) lockingClause(t *schema.Table, strength string) (string, error) {
	if err := s.makeReady(); err != nil {
		return "", err
	}
	if err := s.refreshWaiters(); err != nil {
		return "", err
	}
	alias := quote(t.Name)
	clause := " FOR " + strength + " OF " + alias
	if len(t.Key) > 0 && !t.KeyUndeclared { // its types may have no order
		key := mapped(t.Names(t.Key), func(name string) string { return alias + "." + quote(name) })
		clause = " ORDER BY " + commas(key) + clause
	}
	if s.lockTimeout() == shortestWait {
		clause += " NOWAIT"
	}
	return clause, nil
}

// limitWaits sets lock_timeout as each queued statement needs it, and then as the given ones do.
func (s *session) limitWaits(statements []boundStatement) error {
	if s.waits == nil {
		return nil
	}
	s.noteIdleness()
	if err := s.refreshWaiters(); err != nil {
		return err
	}
	s.waits.sentAt = time.Now()
	onlyLocks := len(statements) > 0 && statements[0].locksRows
	s.waits.mayRunTrigger = s.waits.yielding && s.waits.db.hasTriggers() && !onlyLocks
	brief := s.lockTimeoutSQL()
	if s.waits.mayRunTrigger && !s.waits.db.cache.locksEarly.Load() {
		brief = numbered(setLockTimeout, shortestWait.Milliseconds())
	}
	queued := s.queued
	s.queued = make([]boundStatement, 0, len(queued)+2)
	for _, stmt := range queued {
		s.limitWait(stmt, brief)
		s.queued = append(s.queued, stmt)
	}
	if len(statements) > 0 { // they are all of one kind
		s.limitWait(statements[0], brief)
	}
	return nil
}

const setLockTimeout = "SET LOCAL lock_timeout = "

// lockTimeoutSQL returns the statement that sets lockTimeout.
func (s *session) lockTimeoutSQL() string {
	return numbered(setLockTimeout, s.lockTimeout().Milliseconds())
}

// limitWait queues the setting that a statement needs, unless it holds already. brief is the
// setting for any statement but a write to the ledger.
func (s *session) limitWait(stmt boundStatement, brief string) {
	setting := brief
	switch {
	case strings.HasPrefix(stmt.sql, "ROLLBACK TO "):
		s.waits.setting = ""
		return
	case strings.HasPrefix(stmt.sql, "SAVEPOINT "), strings.HasPrefix(stmt.sql, "RELEASE "):
		return
	case stmt.writesLedger:
		setting = s.waits.db.setLedgerTimeout
	}
	if setting != s.waits.setting {
		s.waits.setting = setting
		s.queue(setting)
	}
}

// limitParsing sets lock_timeout for a statement that is to be prepared, which locks its tables.
// It queues an empty query, ahead of which limitWaits puts the setting.
func (s *session) limitParsing() {
	if s.waits != nil && (len(s.queued) > 0 || s.waits.setting != s.lockTimeoutSQL()) {
		s.queue("SELECT")
	}
}

// lockFailure returns the error of a statement that did not get a lock, and notes the time lost.
func (s *session) lockFailure(cause error) error {
	if s.waits == nil || !s.waits.yielding {
		return fmt.Errorf("%w: another transaction has locked a table or row that Satchel needs: %w",
			engine.ErrTransient, cause)
	}
	took := time.Since(s.waits.sentAt)
	waited := min(s.lockTimeout(), took)
	if s.waits.mayRunTrigger {
		if !s.waits.db.cache.locksEarly.Load() {
			waited = shortestWait
		}
		s.waits.db.cache.locksEarly.Store(took-waited < s.waiters.margin)
	}
	s.waits.db.cache.timeLost.Add(int64(waited))
	return lockedError{cause}
}
