package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/postgres/pgvalue"
	"github.com/satchel/satchel/txfile"
)

// A log starts with no index, which every write would pay for. It gets one, for
// good, once searching it by key has taken indexAfter.
const indexAfter = 500 * time.Millisecond

// spelledOnce has the kinds of which equal values have equal text.
var spelledOnce = []pgvalue.Kind{pgvalue.Integer, pgvalue.UUID, pgvalue.Text}

// logKey is a log's column for the first of its table's key.
type logKey struct{ log, column string }

// ofKeys returns a test of the log l that passes at least the entries of c.Keys, and
// the request that brings them. If an index would serve, it says on what.
func (tx *transaction) ofKeys(c engine.Captured) (keys *set, test string, by *logKey, err error) {
	keys, first := newSet(len(c.Keys)), &c.Table.Columns[c.Table.Key[0]]
	keys.once = len(c.Keys) > 0 // a plan made while the log was short would not do
	t, err := tx.typeOf(first)
	if err != nil || len(c.Keys) == 0 || !t.Ordered() || first.Collation != "" ||
		slices.ContainsFunc(c.Keys, func(key []any) bool { return key[0] == nil }) {
		return keys, "true", nil, err
	}
	logged, err := tx.loggedValue(first)
	if err != nil {
		return nil, "", nil, err
	}
	given, err := keys.column(t, func(row int) any { return c.Keys[row][0] })
	if slices.Contains(spelledOnce, t.Kind) {
		logged, given, by = "l."+logColumn(first), given+"::text", &logKey{logName(c.Table.ID), logColumn(first)}
	}
	return keys, fmt.Sprintf("%s IN (SELECT %s FROM %s)", logged, given, keys.relation()), by, err
}

// searched adds to the time that searches of a log have taken.
func (db *database) searched(by logKey, took time.Duration) {
	db.searching.Lock()
	defer db.searching.Unlock()
	db.searches[by] += took
}

// indexLogs indexes those that need it, between two transactions. Applications wait
// behind it, so it gives up after a stretch, and is tried again after more searches.
func (db *database) indexLogs(ctx context.Context) {
	db.searching.Lock()
	var due []logKey
	for by, took := range db.searches {
		if took >= indexAfter {
			due, db.searches[by] = append(due, by), 0
		}
	}
	db.searching.Unlock()
	for _, by := range due {
		s, err := connect(ctx, db.asking, 0, func(s *session) error {
			// A hash index takes keys of any length.
			index := by.log + "_" + by.column
			if row, err := s.row("SELECT to_regclass($1)", db.own(index)); err != nil || row[0] != nil {
				return err
			}
			return s.exec("BEGIN", numbered("SET LOCAL lock_timeout = ", 2*db.Stretch().Milliseconds()),
				fmt.Sprintf("CREATE INDEX %s ON %s USING hash (%s)", index, db.own(by.log), by.column), "COMMIT")
		})
		if err == nil {
			s.close()
		}
	}
}

// since returns a test of the log l for what a cursor has not seen, and moves the
// cursor. That holds the oldest transaction which was running at the last reading,
// since entries are not numbered in the order of commits.
func (tx *transaction) since(cursor *engine.Cursor, r *request) (string, error) {
	if cursor == nil {
		return "true", nil
	}
	row, err := tx.row("SELECT txid_snapshot_xmin(txid_current_snapshot())")
	if err != nil {
		return "", err
	}
	oldest := *cursor
	if *cursor = engine.Cursor(integer(row[0])); oldest == 0 {
		return "true", nil
	}
	return fmt.Sprintf("CASE l.op WHEN %d THEN l.writer = %s ELSE age(l.xmin) <= age(%s::text::xid) END",
		txfile.Insert, r.addBinary(tx.writer), r.addBinary(int64(uint32(oldest)))), nil
}
