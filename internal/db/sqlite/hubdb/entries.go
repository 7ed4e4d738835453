package hubdb

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// logPart is some of a log's entries: what to select them from, and its arguments,
// which are the first parameters of the statement.
type logPart struct {
	from string
	args []any
}

// partAfter returns the entries of a table's log whose ids are above after.
func partAfter(table txfile.TableID, after int64) logPart {
	return logPart{"(SELECT * FROM " + logName(table) + " WHERE id > ?1)", []any{after}}
}

func (tx *transaction) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	read := func(c engine.Captured, each func(engine.Entry) error) error { return tx.entries(c, only, each) }
	return sqlite.WithRemedy(tx.evaluator().Entries(c, each, read))
}

func (tx *transaction) entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	if err := tx.usable(); err != nil {
		return err
	}
	p, found, err := tx.partOf(c)
	if err != nil {
		return err
	}
	if !found {
		return nil
	}
	late, err := tx.lateInserts(c.Table, p)
	if err != nil {
		return err
	}
	if len(late) > 0 {
		if err := tx.readPart(c, partByIDs(c.Table, late), 0, nil, each); err != nil {
			return err
		}
	}
	return tx.readPart(c, p, only, late, each)
}

// partOf returns the part of a log that has the entries which c asks for, unless it has none.
func (tx *transaction) partOf(c engine.Captured) (p logPart, found bool, err error) {
	switch {
	case c.Since != nil:
		after, err := tx.advanceCursor(c.Since, c.Table.ID)
		if err != nil {
			return logPart{}, false, err
		}
		return partAfter(c.Table.ID, int64(after)), after < *c.Since, nil
	case len(c.Keys) > 0:
		return tx.search(c.Table, c.Keys)
	}
	return logPart{from: logName(c.Table.ID)}, true, nil
}

// readPart gives the entries of a part in the order of their ids, but for those in skip, which is sorted.
func (tx *transaction) readPart(
	c engine.Captured, p logPart, only engine.Mask, skip []int64, each func(engine.Entry) error,
) error {
	sql := entriesSQL(c, p.from, len(p.args))
	only = cmp.Or(only, engine.Every)
	read := func(from int64, tested bool, limit int, each engine.Each) error {
		args := append(p.args, from, only, tested, limit)
		if len(c.Keys) > 0 {
			return tx.Query(sql, each, args...)
		}
		if err := tx.usable(); err != nil {
			return err
		}
		conn := tx.conn
		query := func(each engine.Each) error { return conn.Query(sql, each, args...) }
		return tx.readAhead(query, tx.cancellable(each))
	}
	var last int64
	var stopped error
	give := func(row []any) error {
		last = row[0].(int64)
		if len(skip) > 0 && last == skip[0] {
			skip = skip[1:]
			return nil
		}
		e := entryOf(row)
		if e.Op != txfile.Update || e.Changed.Mask&only != 0 {
			stopped = each(e)
		}
		return stopped
	}
	for {
		err := read(last+1, true, math.MaxInt, give)
		testFailed := sqlite.IsSQLError(err) && stopped == nil
		if !testFailed {
			return err
		}
		// An old value that breaks a test, as malformed JSON may, can no longer be
		// corrected, and would stop every cycle. It passes no test.
		before := last
		if err := read(last+1, false, 1, give); err != nil {
			return err
		}
		if last == before {
			return err
		}
	}
}

// entriesSQL takes, after the parameters of log, the first id, the Mask of
// interest, whether to run the tests, and a limit.
func entriesSQL(c engine.Captured, log string, parameters int) string {
	results := mapped(c.Table.Names(c.Columns), sqlite.Quote)
	// The tests see the old values under the table's own names. An Insert has none.
	named := mapped(c.Columns, func(i int) string {
		return logColumn(c.Table, i) + " AS " + sqlite.Quote(c.Table.Columns[i].Name)
	})
	for _, test := range c.Tests {
		const tested = "CASE WHEN ?%d AND satchel_op <> %d THEN %s ELSE 0 END"
		results = append(results, fmt.Sprintf(tested, parameters+3, txfile.Insert, sqlite.TestResult(test)))
	}
	return fmt.Sprintf(`SELECT satchel_id, satchel_op, satchel_writer, satchel_mask, %s
		FROM (SELECT id AS satchel_id, op AS satchel_op, writer AS satchel_writer, mask AS satchel_mask, %s
			FROM %s) AS %s
		WHERE satchel_id >= ?%d AND (satchel_op <> %d OR satchel_mask & ?%d OR typeof(satchel_mask) = 'text')
		ORDER BY satchel_id LIMIT ?%d`,
		strings.Join(results, ", "), strings.Join(named, ", "), log, sqlite.Quote(c.Table.Name),
		parameters+1, txfile.Update, parameters+2, parameters+4)
}

// lateInserts returns, in order, the ids of Inserts that belong first among the
// entries of their key. A cascade or a user's trigger that changes a new row is
// logged before the row's Insert is. That shows as updates of a row that is then
// inserted with no Delete between, or as an Insert of a row that is not there.
func (tx *transaction) lateInserts(t *schema.Table, p logPart) (ids []int64, err error) {
	possible, err := tx.conn.Int(fmt.Sprintf(`SELECT 1 FROM %[1]s WHERE op = %[2]d
		AND id > (SELECT id FROM %[1]s WHERE op <> %[2]d ORDER BY id LIMIT 1) LIMIT 1`,
		p.from, txfile.Insert), p.args...)
	if err != nil {
		return nil, err
	}
	if possible == 0 {
		return nil, nil
	}
	// A Delete and then an Insert are in their true order if the row is there.
	var doubtful []doubtfulInsert
	resolve := func() error {
		late, err := tx.insertsOfMissingRows(t, doubtful)
		ids = append(ids, late...)
		doubtful = doubtful[:0]
		return err
	}
	key := mapped(t.Key, func(i int) string { return logColumn(t, i) })
	err = tx.conn.Query(fmt.Sprintf(`SELECT inserted, deletes = 0 OR deleted > inserted AS late, %[1]s FROM (
			SELECT %[1]s, min(id) AS first, max(id) AS last, min(id) FILTER (WHERE op = %[4]d) AS inserted,
				min(id) FILTER (WHERE op = %[5]d) AS deleted, count(*) FILTER (WHERE op = %[5]d) AS deletes
			FROM %[2]s WHERE id > 0 GROUP BY %[3]s HAVING inserted > first)
		WHERE late OR deletes = 1 AND inserted = last`,
		strings.Join(key, ", "), p.from, logKey(t), txfile.Insert, txfile.Delete),
		func(row []any) error {
			id, late, key := row[0].(int64), row[1] == int64(1), row[2:]
			if late {
				ids = append(ids, id)
				return nil
			}
			doubtful = append(doubtful, doubtfulInsert{id, key})
			if len(doubtful) < doubtfulAtOnce {
				return nil
			}
			return resolve()
		}, p.args...)
	if err != nil {
		return nil, err
	}
	if err := resolve(); err != nil {
		return nil, err
	}
	slices.Sort(ids)
	return ids, nil
}

// doubtfulInsert is an Insert that is late unless its row is there.
type doubtfulInsert struct {
	id  int64
	key []any
}

// doubtfulAtOnce is how many doubtful Inserts are looked up together.
const doubtfulAtOnce = 16 << 10

// insertsOfMissingRows returns the ids of those Inserts whose rows the table lacks.
func (tx *transaction) insertsOfMissingRows(t *schema.Table, inserts []doubtfulInsert) ([]int64, error) {
	missing := make(map[value.Key]int64, len(inserts))
	keys := make([][]any, len(inserts))
	for i, insert := range inserts {
		missing[t.Identify(t.Key, insert.key)] = insert.id
		keys[i] = insert.key
	}
	err := tx.selectByKey(t, t.Key, keys, func(key []any) error {
		delete(missing, t.Identify(t.Key, key))
		return nil
	})
	return slices.Collect(maps.Values(missing)), err
}

// selectByKey gives columns of the rows of t that have any of the keys.
func (tx *transaction) selectByKey(t *schema.Table, columns []int, keys [][]any, each engine.Each) error {
	if len(keys) == 0 {
		return nil
	}
	return tx.Select(engine.Selection{Table: t, Columns: columns, By: t.Key, Values: keys}, each)
}
