package postgres

import (
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// The log has no position. A cycle reads, and deletes, the rows that its
// snapshot shows, so a transaction that commits late is in a later cycle.

// loggedValue gives, as SQL over the log l, a column's value in its own type.
func (tx *transaction) loggedValue(c *schema.Column) (string, error) {
	t, err := tx.typeOf(c)
	if err != nil {
		return "", err
	}
	return "(l." + logColumn(c) + ` COLLATE "default")::` + t.Base, nil
}

func (tx *transaction) Logged(c engine.Capture) (ids []txfile.TableID, err error) {
	if len(c.Tables) == 0 {
		return nil, nil
	}
	tests := mapped(c.Tables, func(c engine.Captured) string {
		return fmt.Sprintf("(%d, EXISTS (TABLE %s))", c.Table.ID, tx.db.own(tx.logName(c.Table.ID)))
	})
	err = tx.each("SELECT id FROM (VALUES "+commas(tests)+") logs (id, filled) WHERE filled", func(row []any) error {
		ids = append(ids, txfile.TableID(integer(row[0])))
		return nil
	})
	return ids, err
}

func (tx *transaction) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	read := func(c engine.Captured, each func(engine.Entry) error) error { return tx.entries(c, only, each) }
	typed := func(c *schema.Column, _ any, parameter string) string {
		return "CAST(" + parameter + " AS " + c.Native + ")"
	}
	return engine.Evaluator{Tx: tx, Failure: failsForRow, Typed: typed}.Entries(c, each, read)
}

func (tx *transaction) entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	if only == 0 {
		only = engine.Every
	}
	r, ofKeys, err := tx.ofKeys(c)
	if err != nil {
		return err
	}
	recent, err := tx.since(c.Since, &r)
	if err != nil {
		return err
	}
	// In capture by row, every Update is a link in the chain of a row's versions.
	test := fmt.Sprintf("(l.op <> %d OR l.changed & %d <> 0 OR l.xact IS NOT NULL) AND %s AND %s",
		txfile.Update, only, ofKeys, recent)
	return tx.readLog(c, r, test, func(e engine.Entry) error {
		if e.Changed.Mask&only == 0 {
			return nil
		}
		return each(e)
	})
}

// readLog gives the entries that pass a test of the log l, whose parameters r has.
func (tx *transaction) readLog(c engine.Captured, r request, test string, each func(engine.Entry) error) error {
	t := c.Table
	collations := map[string]string{}
	if len(c.Tests) > 0 {
		err := tx.unmarshal(&collations, `SELECT json_object_agg(attname, ' COLLATE ' || attcollation::regcollation)
			FROM pg_attribute WHERE attrelid = to_regclass($1) AND attcollation <> 0 AND NOT attisdropped`, qualified(t))
		if err != nil {
			return err
		}
	}
	var results, values, order []string
	for place, i := range c.Columns {
		value, err := tx.loggedValue(&t.Columns[i])
		if err != nil {
			return err
		}
		results, values = append(results, value), append(values, value+collations[t.Columns[i].Name]+" AS "+quote(t.Columns[i].Name))
		if key := "l." + logColumn(&t.Columns[i]); place < len(t.Key) && t.Columns[i].Collation != "" {
			order = append(order, "lower("+key+")")
		} else if place < len(t.Key) && t.Columns[i].Form.HasSeveralSpellings() { // the spellings of one key stay together
			order = append(order, value)
		} else if place < len(t.Key) {
			order = append(order, key)
		}
	}
	for _, test := range c.Tests { // where the log's own columns cannot be mistaken for the table's
		results = append(results, fmt.Sprintf("CASE l.op WHEN %d THEN 0 ELSE (SELECT %s FROM (SELECT %s) AS %s) END",
			txfile.Insert, truth(test), commas(values), quote(t.Name)))
	}
	r.sql = fmt.Sprintf("SELECT %s, %s FROM %s l WHERE %s ORDER BY %s, l.seq, l.op DESC",
		loggedFields, commas(results), tx.db.own(tx.logName(t.ID)), test, commas(order))
	sorter := sorter{table: t, each: each}
	add := func(row []any) error { return sorter.add(readLogged(row)) }
	_, err := tx.query(r, pgvalue.Decode, normalising(t, c.Columns, loggedFieldCount, add))
	if err != nil {
		return err
	}
	return sorter.flush()
}

// loggedFields starts each row that readLogged takes. The values of Entry.Row follow.
const loggedFields = `l.op, l.writer, l.stamp, l.changed, l.listed, l.triggered, l.chosen,
	l.seq, l.move, l.xact, l.was, l.became, l.sequence_file, l.sequence_at`

const loggedFieldCount = 14

func readLogged(row []any) logged {
	l := logged{
		Entry: engine.Entry{
			Op:      txfile.Op(integer(row[0])),
			Writer:  engine.Writer{Node: integer(row[1]), Stamp: engine.Stamp(integer(row[2]))},
			Changed: engine.AllColumns,
			Moved:   row[8] != nil,
			Row:     row[loggedFieldCount:],
		},
		seq: integer(row[7]), move: integer(row[8]),
		xact: integer(row[9]), was: text(row[10]), became: text(row[11]),
		sequence: position{known: row[13] != nil, file: integer(row[12]), at: integer(row[13])},
	}
	switch l.Op {
	case txfile.Insert:
		l.Triggered, l.KeyChosen = flag(row[5]), flag(row[6])
	case txfile.Update:
		l.Changed.Mask = engine.Mask(integer(row[3]))
		for _, id := range integers(row[4], 0) {
			l.Changed.Listed = append(l.Changed.Listed, txfile.ColumnID(id))
		}
	}
	return l
}

func (tx *transaction) Consume(c engine.Captured) error {
	if c.Leased {
		if err := tx.noteInserted(c); err != nil {
			return err
		}
	}
	return tx.exec("DELETE FROM " + tx.db.own(tx.logName(c.Table.ID)))
}

func (tx *transaction) Touched(peek bool) ([]string, error) {
	touched := tx.db.own(touchedTable)
	if peek {
		return tx.list("SELECT DISTINCT name FROM " + touched + " ORDER BY name")
	}
	tx.noteGiven()
	return tx.list("WITH seen AS (DELETE FROM " + touched + " RETURNING name) SELECT DISTINCT name FROM seen ORDER BY name")
}
