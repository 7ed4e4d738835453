package hubdb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/txfile"
)

func (tx *transaction) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	if err := tx.usable(); err != nil {
		return err
	}
	parts, err := tx.partsOf(c)
	for i := 0; err == nil && i < len(parts); i++ {
		err = tx.entries(c, parts[i].from, parts[i].args, only, each)
	}
	return err
}

func (tx *transaction) entries(c engine.Captured, log string, keys []any, only engine.Mask, each func(engine.Entry) error) error {
	late, err := tx.lateInserts(c.Table, log, keys)
	if err != nil {
		return err
	}
	sql := entriesSQL(c, log, len(keys))
	read := func(from int64, tested bool, limit int, each engine.Each) error {
		return tx.Query(sql, each, append(keys, from, cmp.Or(only, engine.Every), tested, limit)...)
	}
	for _, id := range late {
		if err := read(id, false, 1, func(row []any) error { return each(entryOf(row)) }); err != nil {
			return err
		}
	}
	var last int64
	var stopped error
	give := func(row []any) error {
		if last = row[0].(int64); len(late) > 0 && last == late[0] {
			late = late[1:]
		} else {
			stopped = each(entryOf(row))
		}
		return stopped
	}
	for {
		err := read(last+1, true, math.MaxInt, give)
		if failure, ok := errors.AsType[sqlite3.Error](err); !ok || failure.Code != sqlite3.ErrError || stopped != nil {
			return err
		}
		// An old value that breaks a test, as malformed JSON may, can no longer be
		// mended, and would stop every cycle. It passes no test.
		before := last
		if again := read(last+1, false, 1, give); again != nil || last == before {
			return cmp.Or(again, err)
		}
	}
}

// entriesSQL takes, after the parameters of log, the first id, the Mask of
// interest, whether to run the tests, and a limit.
func entriesSQL(c engine.Captured, log string, parameters int) string {
	results := mapped(c.Table.Names(c.Columns), sqlite.Quote)
	// The tests see the old values under the table's own names. An Insert has none.
	named := mapped(c.Columns, func(i int) string { return logColumn(c.Table, i) + " AS " + sqlite.Quote(c.Table.Columns[i].Name) })
	for _, test := range c.Tests {
		results = append(results, fmt.Sprintf("CASE WHEN ?%d AND satchel_op <> %d THEN %s ELSE 0 END", parameters+3, txfile.Insert, sqlite.Passes(test)))
	}
	return fmt.Sprintf(`SELECT satchel_id, satchel_op, satchel_writer, satchel_mask, %s
		FROM (SELECT id AS satchel_id, op AS satchel_op, writer AS satchel_writer, mask AS satchel_mask, %s FROM %s) AS %s
		WHERE satchel_id >= ?%d AND (satchel_op <> %d OR satchel_mask & ?%d) ORDER BY satchel_id LIMIT ?%d`,
		strings.Join(results, ", "), strings.Join(named, ", "), log, sqlite.Quote(c.Table.Name),
		parameters+1, txfile.Update, parameters+2, parameters+4)
}

func entryOf(row []any) engine.Entry {
	op, _ := row[1].(int64)
	e := engine.Entry{Op: txfile.Op(op), Changed: engine.AllColumns, Row: row[4:]}
	e.Writer.Node, _ = row[2].(int64)
	if mask, ok := row[3].(int64); ok && e.Op == txfile.Update {
		e.Changed.Mask = engine.Mask(mask)
	}
	return e
}

// lateInserts returns, in order, the ids of Inserts that belong first among the
// entries of their key. A cascade or a user's trigger that changes a new row is
// logged before the row's Insert is. That shows as updates of a row that is then
// inserted with no Delete between, or as an Insert of a row that is not there.
func (tx *transaction) lateInserts(t *schema.Table, log string, args []any) (ids []int64, err error) {
	possible, err := tx.conn.Int(fmt.Sprintf(`SELECT 1 FROM %[1]s WHERE op = %[2]d
		AND id > (SELECT id FROM %[1]s WHERE op <> %[2]d ORDER BY id LIMIT 1) LIMIT 1`, log, txfile.Insert), args...)
	if possible == 0 {
		return nil, err
	}
	key := mapped(t.Key, func(i int) string { return logColumn(t, i) })
	groups := mapped(t.Key, func(i int) string { return logColumn(t, i) + sqlite.Collate(t.Columns[i].Collation) })
	err = tx.conn.Query(fmt.Sprintf(`SELECT inserted FROM (
			SELECT %[1]s, min(id) AS first, max(id) AS last, min(id) FILTER (WHERE op = %[4]d) AS inserted,
				min(id) FILTER (WHERE op = %[5]d) AS deleted, count(*) FILTER (WHERE op = %[5]d) AS deletes
			FROM %[2]s WHERE id > 0 GROUP BY %[3]s HAVING inserted > first) AS entry
		WHERE deletes = 0 OR deleted > inserted OR deletes = 1 AND inserted = last AND NOT EXISTS (SELECT 1%[6]s)
		ORDER BY 1`, strings.Join(key, ", "), log, strings.Join(groups, ", "), txfile.Insert, txfile.Delete, rowOfEntry(t)),
		func(row []any) error {
			ids = append(ids, row[0].(int64))
			return nil
		}, args...)
	return ids, err
}
