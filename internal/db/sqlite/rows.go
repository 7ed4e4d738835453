package sqlite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/txfile"
)

// Write makes the changes, under the contract of engine.Rows.Write.
func (c *Conn) Write(writes []engine.Write) error {
	for i := range writes {
		if err := c.writeRow(&writes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) writeRow(w *engine.Write) error {
	if err := checkWrite(w); err != nil {
		return err
	}
	nullKey := w.Op != txfile.Insert && slices.Contains(w.Key, nil)
	if len(w.Expect) > 0 && !nullKey && value.Size(w.Expect) >= memory.Huge {
		return c.checkAndUpdate(*w)
	}
	c.sqlCache.start(byte(w.Op))
	c.sqlCache.numbers(w.Columns)
	c.sqlCache.flag(len(w.Expect) > 0)
	c.sqlCache.flag(nullKey)
	sql := c.sqlCache.get(w.Table, func() string { return writeSQL(w, nullKey) })

	args := c.values[:0]
	switch w.Op {
	case txfile.Insert:
		args = append(args, w.Values...)
	case txfile.Update:
		args = append(append(append(args, w.Values...), w.Key...), w.Expect...)
	default:
		args = append(args, w.Key...)
	}
	c.values = args
	run := c.Exec
	if w.Op == txfile.Update && len(w.Columns) == 0 {
		run = c.Int
	}
	changed, err := run(sql, args...)
	clear(args)
	if err != nil {
		return c.refusalIfCompiles(sql, err)
	}
	if changed != 1 {
		return engine.ErrNoRowChanged
	}
	return nil
}

// checkAndUpdate makes an update with Expect in two statements, so that SQLite never holds both sets of values.
func (c *Conn) checkAndUpdate(w engine.Write) error {
	tests := keyTests(w.Table, 1)
	for i, name := range quotedColumns(w.Table, w.Columns) {
		tests = append(tests, isExactly(name, len(w.Key)+i+1))
	}
	sql := "SELECT count(*) FROM " + Quote(w.Table.Name) + " WHERE " + JoinBalanced(tests, "AND")
	found, err := c.Int(sql, slices.Concat(w.Key, w.Expect)...)
	if err != nil {
		return err
	}
	if found != 1 {
		return engine.ErrNoRowChanged
	}
	w.Expect = nil
	return c.writeRow(&w)
}

// keyTests compares the key's columns with the parameters from a number on.
func keyTests(t *schema.Table, first int) (tests []string) {
	for i, column := range t.Key {
		c := &t.Columns[column]
		name := Quote(t.Name) + "." + Quote(c.Name)
		tests = append(tests, fmt.Sprintf("%s IS ?%d%s", name, first+i, Collate(c.Collation)))
	}
	return tests
}

// isExactly tests that a quoted column has the class and the bytes of a parameter.
func isExactly(column string, parameter int) string {
	return fmt.Sprintf("(+%[1]s IS ?%[2]d COLLATE BINARY AND typeof(%[1]s) = typeof(?%[2]d))", column, parameter)
}

func checkWrite(w *engine.Write) error {
	t := w.Table
	switch {
	case w.Op != txfile.Insert && w.Op != txfile.Update && w.Op != txfile.Delete:
		return errors.New("a write must be an insert, an update or a delete")
	case w.Op != txfile.Insert && (len(t.Key) == 0 || len(w.Key) != len(t.Key)),
		w.Op != txfile.Delete && len(w.Values) != len(w.Columns),
		w.Op == txfile.Update && len(w.Expect) > 0 && len(w.Expect) != len(w.Columns):
		return wrongCount(t)
	case w.Op == txfile.Insert:
		return checkRowID(t, w.Columns, w.Values)
	}
	return nil
}

func wrongCount(t *schema.Table) error {
	return fmt.Errorf("a write to %s has the wrong number of values", t.Name)
}

// checkRowID refuses a new row for which SQLite would make up a key.
func checkRowID(t *schema.Table, columns []int, values []any) error {
	if !t.RowID {
		return nil
	}
	if i := slices.Index(columns, t.Key[0]); i >= 0 && values[i] != nil {
		return nil
	}
	detail := "NOT NULL constraint failed: " + t.Name + "." + t.Columns[t.Key[0]].Name
	return &engine.Refusal{Cause: engine.NotNull, Detail: detail}
}

// writeSQL numbers its parameters in the order Values, Key, Expect.
func writeSQL(w *engine.Write, nullKey bool) string {
	t := w.Table
	table, names := Quote(t.Name), quotedColumns(t, w.Columns)
	if w.Op == txfile.Insert {
		return insertInto(t, w.Columns) + " VALUES (" + repeatList("?", len(names)) + ")"
	}
	if w.Op == txfile.Delete {
		names = nil
	}
	var set []string
	tests := keyTests(t, len(names)+1)
	for i, name := range names {
		set = append(set, fmt.Sprintf("%s = ?%d", name, i+1))
		if len(w.Expect) > 0 {
			tests = append(tests, isExactly(name, len(names)+len(t.Key)+i+1))
		}
	}
	where := " WHERE " + JoinBalanced(tests, "AND")
	if rowid := RowIDName(t); nullKey && rowid != "" {
		// Any number of rows may share a key that holds a NULL.
		where = " WHERE " + rowid + " = (SELECT " + rowid + " FROM " + table + where + ")"
	}
	switch {
	case w.Op == txfile.Delete:
		return "DELETE FROM " + table + where
	case len(set) == 0:
		return "SELECT count(*) FROM " + table + where
	}
	return "UPDATE " + orAbort(t) + table + " SET " + strings.Join(set, ", ") + where
}

// orAbort returns the conflict clause of a write. An outer clause also overrides
// those in the user's triggers, so it is given only where the table's own would
// replace or ignore a row.
func orAbort(t *schema.Table) string {
	if t.OnConflict {
		return "OR ABORT "
	}
	return ""
}

func insertInto(t *schema.Table, columns []int) string {
	return "INSERT " + orAbort(t) + "INTO " + Quote(t.Name) + " (" + strings.Join(quotedColumns(t, columns), ", ") + ")"
}

// Highest returns the highest integer key of t in [from, to), if any.
func (c *Conn) Highest(t *schema.Table, from, to int64) (int64, bool, error) {
	if len(t.Key) != 1 && t.Serial == 0 {
		return 0, false, fmt.Errorf("the key of %s is not one column", t.Name)
	}
	const query = "SELECT %[1]s FROM %[2]s WHERE %[1]s >= ? AND %[1]s < ? AND typeof(%[1]s) = 'integer' " +
		"ORDER BY 1 DESC LIMIT 1"
	column := Quote(t.Name) + "." + Quote(t.SerialColumn().Name)
	row, err := c.Row(fmt.Sprintf(query, column, Quote(t.Name)), from, to)
	if err != nil {
		return 0, false, err
	}
	if row == nil {
		return 0, false, nil
	}
	return row[0].(int64), true, nil
}

// JoinBalanced joins one or more expressions with an operator, nested so that the
// widest table stays within SQLite's limit of depth.
func JoinBalanced(parts []string, operator string) string {
	if len(parts) <= 16 {
		return "(" + strings.Join(parts, " "+operator+" ") + ")"
	}
	half := len(parts) / 2
	left := JoinBalanced(parts[:half], operator)
	right := JoinBalanced(parts[half:], operator)
	return "(" + left + " " + operator + " " + right + ")"
}

func quotedColumns(t *schema.Table, columns []int) []string {
	names := t.Names(columns)
	for i, name := range names {
		names[i] = Quote(name)
	}
	return names
}

// repeatList returns n copies of mark, with commas between.
func repeatList(mark string, n int) string {
	return strings.TrimPrefix(strings.Repeat(","+mark, n), ",")
}
