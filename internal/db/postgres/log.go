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
		return fmt.Sprintf("(%d, EXISTS (TABLE %s))", c.Table.ID, tx.db.ownName(tx.logName(c.Table.ID)))
	})
	query := "SELECT id FROM (VALUES " + commas(tests) + ") logs (id, filled) WHERE filled"
	err = tx.session.eachRow(query, func(row []any) error {
		ids = append(ids, txfile.TableID(asInt(row[0])))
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
	stmt, ofKeys, err := tx.keysFilter(c)
	if err != nil {
		return err
	}
	recent, err := tx.cursorFilter(c.Since, &stmt)
	if err != nil {
		return err
	}
	// In capture by row, every Update is a link in the chain of a row's versions.
	test := fmt.Sprintf("(l.op <> %d OR l.changed & %d <> 0 OR l.xact IS NOT NULL) AND %s AND %s",
		txfile.Update, only, ofKeys, recent)
	return tx.readLog(c, stmt, test, func(e engine.Entry) error {
		if e.Changed.Mask&only == 0 {
			return nil
		}
		return each(e)
	})
}

// readLog gives the entries that pass a test of the log l, whose parameters stmt has.
func (tx *transaction) readLog(
	c engine.Captured, stmt boundStatement, test string, each func(engine.Entry) error,
) error {
	results, order, err := tx.logTerms(c)
	if err != nil {
		return err
	}
	stmt.sql = fmt.Sprintf("SELECT %s, %s FROM %s l WHERE %s ORDER BY %s, l.seq, l.op DESC",
		entryFields, commas(results), tx.db.ownName(tx.logName(c.Table.ID)), test, commas(order))
	sorter := entrySorter{table: c.Table, each: each}
	add := func(row []any) error { return sorter.add(decodeEntry(row)) }
	add = withCanonicalSpellings(c.Table, c.Columns, entryFieldCount, add)
	if _, err := tx.session.query(stmt, pgvalue.Decode, add); err != nil {
		return err
	}
	return sorter.flush()
}

// logTerms returns, as SQL over the log l, the values of Entry.Row, and the terms that keep the
// entries of one key together.
func (tx *transaction) logTerms(c engine.Captured) (results, order []string, err error) {
	t := c.Table
	collations, err := tx.collationsForTests(c)
	if err != nil {
		return nil, nil, err
	}
	var named []string
	for place, i := range c.Columns {
		column := &t.Columns[i]
		value, err := tx.loggedValue(column)
		if err != nil {
			return nil, nil, err
		}
		results = append(results, value)
		named = append(named, value+collations[column.Name]+" AS "+quote(column.Name))
		if place < len(t.Key) {
			order = append(order, orderTerm(column, value))
		}
	}
	// A test runs in a subquery, where the log's own columns cannot be mistaken for the table's.
	const tested = "CASE l.op WHEN %d THEN 0 ELSE (SELECT %s FROM (SELECT %s) AS %s) END"
	for _, test := range c.Tests {
		results = append(results, fmt.Sprintf(tested, txfile.Insert, testResult(test), commas(named), quote(t.Name)))
	}
	return results, order, nil
}

// collationsForTests returns the COLLATE clause of each column by its name, if c has tests.
func (tx *transaction) collationsForTests(c engine.Captured) (map[string]string, error) {
	if len(c.Tests) == 0 {
		return nil, nil
	}
	const query = `SELECT json_object_agg(attname, ' COLLATE ' || attcollation::regcollation)
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attcollation <> 0 AND NOT attisdropped`
	var collations map[string]string
	if err := tx.session.queryJSON(&collations, query, qualified(c.Table)); err != nil {
		return nil, err
	}
	return collations, nil
}

// orderTerm returns what sorts a log by a column of the key, so that the spellings of one key
// stay together. value is the column's loggedValue.
func orderTerm(c *schema.Column, value string) string {
	switch {
	case c.Collation != "":
		return "lower(l." + logColumn(c) + ")"
	case c.Form.HasSeveralSpellings():
		return value
	}
	return "l." + logColumn(c)
}

// entryFields starts each row that decodeEntry takes. The values of Entry.Row follow.
const entryFields = `l.op, l.writer, l.stamp, l.changed, l.listed, l.triggered, l.chosen,
	l.seq, l.move, l.xact, l.was, l.became, l.sequence_file, l.sequence_at`

// The places of the entryFields in a row.
const (
	fieldOp = iota
	fieldWriter
	fieldStamp
	fieldChanged
	fieldListed
	fieldTriggered
	fieldChosen
	fieldSeq
	fieldMove
	fieldXact
	fieldWas
	fieldBecame
	fieldSequenceFile
	fieldSequenceAt
	entryFieldCount
)

func decodeEntry(row []any) loggedEntry {
	entry := engine.Entry{
		Op: txfile.Op(asInt(row[fieldOp])),
		Writer: engine.Writer{
			Node:  engine.NodeID(asInt(row[fieldWriter])),
			Stamp: engine.Stamp(asInt(row[fieldStamp])),
		},
		Changed: engine.AllColumns,
		Moved:   row[fieldMove] != nil,
		Row:     row[entryFieldCount:],
	}
	switch entry.Op {
	case txfile.Insert:
		entry.Triggered = asBool(row[fieldTriggered])
		entry.KeyChosen = asBool(row[fieldChosen])
	case txfile.Update:
		entry.Changed.Mask = engine.Mask(asInt(row[fieldChanged]))
		for _, id := range parseIntegers(row[fieldListed], 0) {
			entry.Changed.Listed = append(entry.Changed.Listed, txfile.ColumnID(id))
		}
	}
	return loggedEntry{
		entry:  entry,
		seq:    asInt(row[fieldSeq]),
		move:   asInt(row[fieldMove]),
		xact:   asInt(row[fieldXact]),
		was:    asText(row[fieldWas]),
		became: asText(row[fieldBecame]),
		sequence: sequencePosition{
			known: row[fieldSequenceAt] != nil,
			file:  asInt(row[fieldSequenceFile]),
			at:    asInt(row[fieldSequenceAt]),
		},
	}
}

func (tx *transaction) Consume(c engine.Captured) error {
	if c.Leased {
		if err := tx.noteInsertedKeys(c); err != nil {
			return err
		}
	}
	return tx.session.exec("DELETE FROM " + tx.db.ownName(tx.logName(c.Table.ID)))
}

func (tx *transaction) Touched(peek bool) ([]string, error) {
	touched := tx.db.ownName(touchedTable)
	if peek {
		return tx.session.texts("SELECT DISTINCT name FROM " + touched + " ORDER BY name")
	}
	tx.noteGivenKeys()
	consume := "WITH seen AS (DELETE FROM " + touched + " RETURNING name) SELECT DISTINCT name FROM seen ORDER BY name"
	return tx.session.texts(consume)
}

func (tx *transaction) WithDeletes(tables []txfile.TableID) (ids []txfile.TableID, err error) {
	if len(tables) == 0 {
		return nil, nil
	}
	newest := mapped(tables, func(id txfile.TableID) string {
		return fmt.Sprintf("(%d, (SELECT seq FROM %s WHERE op = %d ORDER BY seq DESC LIMIT 1))",
			id, tx.db.ownName(tx.logName(id)), txfile.Delete)
	})
	query := "SELECT id FROM (VALUES " + commas(newest) + ") logs (id, seq) WHERE seq IS NOT NULL"
	_, err = tx.session.query(boundStatement{sql: query, byIndex: true}, pgvalue.Decode, func(row []any) error {
		ids = append(ids, txfile.TableID(asInt(row[0])))
		return nil
	})
	return ids, err
}
