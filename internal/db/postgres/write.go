package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/txfile"
)

// Write sends as many writes at once as fit in a round trip. A schedule gathers those into few statements.
func (tx *transaction) Write(writes []engine.Write) error {
	for len(writes) > 0 {
		count := countPerRoundTrip(len(writes), func(i int) int {
			return value.Size(writes[i].Key) + value.Size(writes[i].Values) + value.Size(writes[i].Expect)
		})
		if err := tx.write(writes[:count]); err != nil {
			return err
		}
		writes = writes[count:]
	}
	return nil
}

// write makes the changes in one round trip.
func (tx *transaction) write(writes []engine.Write) error {
	shapes := newShapeFinder(tx, writes)
	plan := schedule{after: make(map[dependency]int, 2*len(writes)), lastUpdates: map[dependency]scheduledUpdate{}}
	for i := range writes {
		shape, err := shapes.of(&writes[i])
		if err != nil {
			return err
		}
		plan.add(&writes[i], shape)
	}
	var script writeScript
	for _, batch := range plan.batches {
		if err := tx.addBatch(&script, batch); err != nil {
			return err
		}
	}
	tx.session.replan(shapes.small)
	tags, err := tx.execWrites(script.statements)
	if err != nil && !isRefusal(err) {
		return err
	}
	// A write that missed its row comes before the refusal of a later statement, and may be its cause.
	for i, tag := range tags {
		if tag.RowsAffected() != script.counts[i] {
			return engine.ErrNoRowChanged
		}
	}
	return err
}

// writeScript is the statements of one round trip, each with the count of rows that it must report.
type writeScript struct {
	statements []boundStatement
	counts     []int64
}

func (s *writeScript) add(stmt boundStatement, count int) {
	s.statements = append(s.statements, stmt)
	s.counts = append(s.counts, int64(count))
}

// addBatch adds the statements for a batch: one, unless its writes leave different columns to their defaults.
func (tx *transaction) addBatch(script *writeScript, batch writeBatch) error {
	shape := batch.shape
	if err := tx.watch.beforeWrite(shape); err != nil {
		return err
	}
	var inserted []string
	if shape.op == txfile.Insert {
		inserted = []string{shape.table.Name}
	}
	settings, err := tx.ruledSettingStatements(inserted...)
	if err != nil {
		return err
	}
	for _, stmt := range settings {
		script.add(stmt, 1)
	}
	for writes := batch.writes; len(writes) > 0; {
		count := shape.countSameDefaults(writes)
		stmt, err := writeBatch{shape: shape, writes: writes[:count]}.statement()
		if err != nil {
			return err
		}
		script.add(stmt, count)
		writes = writes[count:]
	}
	return nil
}

// execWrites is execBatch, under a time limit if the statements may run the user's triggers.
func (tx *transaction) execWrites(statements []boundStatement) (tags []pgconn.CommandTag, err error) {
	if !tx.db.hasTriggers() {
		return tx.session.execBatch(statements...)
	}
	err = tx.withTimeLimit(func() (err error) {
		tags, err = tx.session.execBatch(statements...)
		return err
	})
	return tags, err
}

// countSameDefaults returns how many of the first writes leave the same columns to their defaults.
func (s *writeShape) countSameDefaults(writes []*engine.Write) int {
	for i, w := range writes {
		for _, place := range s.defaulted {
			if (w.Values[place] == nil) != (writes[0].Values[place] == nil) {
				return i
			}
		}
	}
	return len(writes)
}

// statement returns the statement for a batch whose writes all leave the same columns to their defaults.
func (b writeBatch) statement() (boundStatement, error) {
	rows := newRowSet(len(b.writes))
	names, values, err := b.addValues(rows)
	if err != nil {
		return boundStatement{}, err
	}
	table := qualified(b.shape.table)
	if b.shape.op == txfile.Insert && len(names) == 0 {
		sql := fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d)", table, len(b.writes))
		return boundStatement{sql: sql}, nil
	}
	if b.shape.op == txfile.Insert {
		rows.stmt.sql = "INSERT INTO " + table + " (" + commas(names) + ") OVERRIDING SYSTEM VALUE " +
			"SELECT " + commas(values) + " FROM " + rows.relation()
		return rows.stmt, nil
	}
	where, err := b.addWhere(rows)
	if err != nil {
		return boundStatement{}, err
	}
	switch {
	case b.shape.op == txfile.Delete:
		rows.stmt.sql = "DELETE FROM " + table + " t USING " + rows.relation() + where
	case len(names) == 0: // there is nothing to set, but the rows must be there
		rows.stmt.sql = "SELECT FROM " + table + " t, " + rows.relation() + where
	default:
		assignments := make([]string, len(names))
		for i, name := range names {
			assignments[i] = name + " = " + values[i]
		}
		rows.stmt.sql = "UPDATE " + table + " t SET " + commas(assignments) + " FROM " + rows.relation() + where
	}
	return rows.stmt, nil
}

// addValues adds to rows the columns that the batch sets. It returns their names, and the SQL for their values.
func (b writeBatch) addValues(rows *rowSet) (names, values []string, err error) {
	shape := b.shape
	for place, c := range shape.columns {
		column := &shape.table.Columns[c]
		if column.Generated || b.writes[0].Values[place] == nil && slices.Contains(shape.defaulted, place) {
			continue
		}
		given, err := rows.addColumn(shape.types[place], func(row int) any { return b.writes[row].Values[place] })
		if err != nil {
			return nil, nil, err
		}
		names = append(names, quote(column.Name))
		values = append(values, given)
	}
	return names, values, nil
}

// addWhere adds to rows the keys of the writes, and any values that they expect. It returns
// the clause that finds the rows of the table t by those.
func (b writeBatch) addWhere(rows *rowSet) (string, error) {
	shape := b.shape
	var conditions []string
	for i, c := range shape.table.Key {
		column := "t." + quote(shape.table.Columns[c].Name)
		if b.writes[0].Key[i] == nil { // such a write has a batch of its own
			conditions = append(conditions, column+" IS NULL")
			continue
		}
		given, err := rows.addColumn(shape.keyTypes[i], func(row int) any { return b.writes[row].Key[i] })
		if err != nil {
			return "", err
		}
		operand := equatable(shape.keyTypes[i])
		conditions = append(conditions, operand(column)+" = "+operand(given))
	}
	if shape.expects {
		for place, c := range shape.columns {
			column := "t." + quote(shape.table.Columns[c].Name)
			condition, err := b.addExpected(rows, column, place)
			if err != nil {
				return "", err
			}
			conditions = append(conditions, condition)
		}
	}
	return " WHERE " + strings.Join(conditions, " AND "), nil
}

// addExpected adds to rows what the writes expect in one of their columns, and returns the test for it.
// A huge value goes as its digest.
func (b writeBatch) addExpected(rows *rowSet, column string, place int) (string, error) {
	t := b.shape.types[place]
	first := b.writes[0].Expect[place]
	if len(b.writes) == 1 && delta.Size(first) >= memory.Huge && (t.Kind == pgvalue.Bytes || t.Kind == pgvalue.Text) {
		if t.Kind == pgvalue.Text {
			column = "convert_to(" + column + ", current_setting('client_encoding'))"
		}
		digest := delta.DigestOf(first)
		return "sha256(" + column + ") = " + rows.stmt.addBinary(digest[:]), nil
	}
	given, err := rows.addColumn(t, func(row int) any { return b.writes[row].Expect[place] })
	operand := equatable(t)
	return operand(column) + " IS NOT DISTINCT FROM " + operand(given), err
}
