package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// No transaction of Satchel's waits long for a lock, since applications queue behind it.
//
// The victim of a deadlock is the session that finds it, and a session looks only once:
// when it has waited for deadlock_timeout. So a transaction keeps an eye on the other
// sessions' waits, ends its own before any of them is that old, and starts nothing
// while one is about to be.
//
// It cannot look while a trigger runs, which may be for long. So where the database has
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
	// Once mostLost has gone in one tenure of the hub's lock, it waits for lastWait, so
	// that many nodes behind one lock do not delay the cycle by a wait each.
	mostLost = 1500 * time.Millisecond
	lastWait = 10 * time.Millisecond
	// mostPauses bounds how often in a row it stands still to let deadlock checks pass.
	mostPauses = 4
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

// waiters is what a connection last saw of the other sessions' waits.
type waiters struct {
	// stale is when it must look again.
	stale time.Time
	// queueing is set if any were waiting.
	queueing bool
	// safe is how long a wait may last that begins before stale.
	safe time.Duration
	// margin is how long a statement may run before it waits.
	margin time.Duration
	// pause is how long it should stand still, to let deadlock checks pass.
	pause time.Duration
}

// waits is how a transaction waits for locks.
type waits struct {
	db *database
	// most, if set, lowers longestWait.
	most time.Duration
	// yielding is set by GiveWay.
	yielding bool
	// setting is the statement that last set lock_timeout, if it still holds.
	setting string
	// sent is when the last round trip began, and blind is set if that may have run a trigger.
	sent  time.Time
	blind bool
}

func (tx *transaction) GiveWay() { tx.waits.yielding = true }

// hasTriggers reports whether the database is known to have triggers or rules of the user's.
func (db *database) hasTriggers() bool {
	r := db.reached.Load()
	return r != nil && len(r.Tables) > 0
}

// lookAtWaiters renews what the connection knows of them, if that is due.
func (s *session) lookAtWaiters() error {
	if s.conn.TxStatus() != 'T' || time.Now().Before(s.waiters.stale) {
		return nil
	}
	for pauses := 0; ; pauses++ {
		seen, err := s.askAboutWaiters()
		if err != nil {
			return err
		}
		if seen.pause == 0 || pauses == mostPauses {
			s.waiters = seen
			return nil
		}
		time.Sleep(min(seen.pause, longestWait))
	}
}

// askAboutWaiters runs waitersSQL ahead of what is queued.
func (s *session) askAboutWaiters() (waiters, error) {
	queued, waits := s.queued, s.waits
	defer func() { s.queued, s.waits = queued, waits }()
	s.queued, s.waits = nil, nil
	rows, err := s.rows(waitersSQL, waits.db.lockKey("hub")>>32)
	seen := waiters{safe: longestWait, margin: quietWait}
	for _, row := range rows {
		timeout, oldest := milliseconds(row[0]), milliseconds(row[1])
		// The last quarter is for the time until the next look, and for statements that run before they wait.
		seen.safe = max(min(seen.safe, timeout*3/4-oldest, timeout/2), shortestWait)
		seen.margin = min(seen.margin, timeout/10)
		seen.pause = max(seen.pause, milliseconds(row[2]))
		seen.queueing = seen.queueing || row[1] != nil
	}
	seen.stale = time.Now().Add(seen.margin)
	return seen, err
}

func milliseconds(v any) time.Duration { return time.Duration(integer(v)) * time.Millisecond }

// wait returns how long the next statement may wait for each lock.
func (s *session) wait() time.Duration {
	wait := s.waiters.safe
	if s.waits.most > 0 {
		wait = min(wait, s.waits.most)
	}
	lost := time.Duration(s.waits.db.lost.Load())
	switch {
	case !s.waits.yielding:
		return wait
	case lost > mostLost:
		return min(wait, lastWait)
	case s.waiters.queueing:
		return min(wait, firstWait+lost)
	}
	return min(wait, firstWait+lost, quietWait)
}

// lockingClause ends a query that locks rows of a table, which goes by its name. It takes
// them in the order of their keys, as applications do that avoid deadlocks.
func (s *session) lockingClause(t *schema.Table, strength string) (string, error) {
	if err := s.free(); err != nil {
		return "", err
	}
	if err := s.lookAtWaiters(); err != nil {
		return "", err
	}
	alias := quote(t.Name)
	clause := " FOR " + strength + " OF " + alias
	if len(t.Key) > 0 && !t.KeyUndeclared { // its types may have no order
		key := mapped(t.Names(t.Key), func(name string) string { return alias + "." + quote(name) })
		clause = " ORDER BY " + commas(key) + clause
	}
	if s.wait() == shortestWait {
		clause += " NOWAIT"
	}
	return clause, nil
}

// limitWaits sets lock_timeout as each queued statement needs it, and then the requests.
func (s *session) limitWaits(requests []request) error {
	if s.waits == nil {
		return nil
	}
	s.noteIdleness()
	if err := s.lookAtWaiters(); err != nil {
		return err
	}
	s.waits.sent = time.Now()
	s.waits.blind = s.waits.yielding && s.waits.db.hasTriggers() && (len(requests) == 0 || !requests[0].locking)
	brief := s.briefSetting()
	if s.waits.blind && !s.waits.db.prompt.Load() {
		brief = numbered(setLockTimeout, shortestWait.Milliseconds())
	}
	queued := s.queued
	s.queued = make([]request, 0, len(queued)+2)
	for _, r := range queued {
		s.limitWait(r, brief)
		s.queued = append(s.queued, r)
	}
	if len(requests) > 0 { // they are all of one kind
		s.limitWait(requests[0], brief)
	}
	return nil
}

const setLockTimeout = "SET LOCAL lock_timeout = "

func (s *session) briefSetting() string {
	return numbered(setLockTimeout, s.wait().Milliseconds())
}

func (s *session) limitWait(r request, brief string) {
	setting := brief
	switch {
	case strings.HasPrefix(r.sql, "ROLLBACK TO "):
		s.waits.setting = ""
		return
	case strings.HasPrefix(r.sql, "SAVEPOINT "), strings.HasPrefix(r.sql, "RELEASE "):
		return
	case r.patient:
		setting = s.waits.db.patientSetting
	}
	if setting != s.waits.setting {
		s.waits.setting = setting
		s.queue(setting)
	}
}

// limitParsing sets lock_timeout for a statement that is to be prepared, which locks its tables.
func (s *session) limitParsing() {
	if s.waits != nil && (len(s.queued) > 0 || s.waits.setting != s.briefSetting()) {
		s.queue("SELECT")
	}
}

// gaveWay returns the error of a statement that did not get a lock.
func (s *session) gaveWay(verdict error) error {
	if s.waits == nil || !s.waits.yielding {
		return fmt.Errorf("%w: another transaction has locked a table or row that Satchel needs: %w",
			engine.ErrTransient, verdict)
	}
	took := time.Since(s.waits.sent)
	waited := min(s.wait(), took)
	if s.waits.blind {
		if !s.waits.db.prompt.Load() {
			waited = shortestWait
		}
		s.waits.db.prompt.Store(took-waited < s.waiters.margin)
	}
	s.waits.db.lost.Add(int64(waited))
	return lockedError{verdict}
}

// lockedError is ErrLocked, and also ErrTransient for a caller with no other work to turn to.
type lockedError struct{ verdict error }

// lockedTable finds a table's name in the server's words about a lock.
var lockedTable = regexp.MustCompile(`relation "([^"]+)"`)

func (e lockedError) Error() string {
	if verdict, ok := errors.AsType[*pgconn.PgError](e.verdict); ok {
		if found := lockedTable.FindStringSubmatch(verdict.Message + verdict.Where); found != nil {
			return engine.ErrLocked.Error() + ", in " + found[1]
		}
	}
	return engine.ErrLocked.Error()
}

func (e lockedError) Unwrap() error {
	return errors.Join(engine.ErrLocked, engine.ErrTransient, e.verdict)
}

// triggerError is a failure that the user's SQL has met or raised, and may not meet again.
// It is ErrLocked too, since the same is to be done: only that node's work waits.
type triggerError struct{ verdict *pgconn.PgError }

func (e triggerError) Error() string { return engine.ErrTrigger.Error() + ": " + e.verdict.Error() }
func (e triggerError) Unwrap() error { return errors.Join(engine.ErrTrigger, lockedError{e.verdict}) }
