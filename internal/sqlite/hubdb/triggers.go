package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/txfile"
)

// Old values are logged by BEFORE triggers, which run ahead of all that a
// change sets off, whatever the order of the user's triggers. The price is an
// entry for a change that is then ignored, which costs a cycle one look at the
// row. Only an Insert, which says that there was no row, must wait for AFTER.

const triggerPrefix = "satchel_hub_"

// triggerSet writes the triggers of one owner on one table.
type triggerSet struct {
	owner, table string
	triggers     []sqlite.Trigger
}

func (s *triggerSet) add(name, event, when string, statements ...string) {
	if len(statements) == 0 {
		return
	}
	if when != "" {
		when = " WHEN " + when
	}
	name = triggerPrefix + s.owner + "_" + name
	s.triggers = append(s.triggers, sqlite.Trigger{Name: name, Table: s.table, SQL: fmt.Sprintf(
		"CREATE TRIGGER %s %s ON %s%s BEGIN\n  %s;\nEND", name, event, sqlite.Quote(s.table), when, strings.Join(statements, ";\n  "))})
}

func watchTriggers(id int64, table string) []sqlite.Trigger {
	set := triggerSet{owner: watchOwner(id), table: table}
	for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
		set.add(strings.ToLower(event), "BEFORE "+event, "", fmt.Sprintf("UPDATE satchel_watched SET changes = changes + 1 WHERE id = %d", id))
	}
	return set.triggers
}

// source is a captured table, with the table as the database has it now.
type source struct {
	engine.Captured
	actual  *schema.Table
	uniques []string
}

// source fails unless the database has every column of c.
func (tx *transaction) source(c engine.Captured) (source, error) {
	actual, err := tx.conn.DescribeTable(c.Table.Name)
	if err != nil {
		return source{}, err
	}
	if actual == nil || len(actual.Columns) == 0 {
		return source{}, fmt.Errorf("there is no ordinary table %s to capture; run `satchel hub setup`", c.Table.Name)
	}
	for _, column := range c.Table.Columns {
		if actual.Column(column.Name) < 0 {
			return source{}, fmt.Errorf("there is no column %s.%s to capture; run `satchel hub setup`", c.Table.Name, column.Name)
		}
	}
	return source{c, actual, uniques(actual)}, nil
}

// column returns the actual column for an index in the captured table.
func (s source) column(i int) *schema.Column {
	return &s.actual.Columns[s.actual.Column(s.Table.Columns[i].Name)]
}

func (s source) triggers() []sqlite.Trigger {
	set := triggerSet{owner: logOwner(s.Table.ID), table: s.actual.Name}
	inserted := []string{s.entry(s.Table.Key, "new", opCode(txfile.Insert), every)}
	if s.Leased {
		inserted = append(inserted, sqlite.AdvanceKey(s.Table))
	}
	rekeyed := sqlite.Balanced(mapped(s.Table.Key, func(i int) string { return sqlite.Changed(s.column(i)) }), "OR")
	op := fmt.Sprintf("CASE WHEN %s THEN %d ELSE %d END", rekeyed, txfile.Delete, txfile.Update)
	changed, mask := s.changes()

	set.add("displace", "BEFORE INSERT", "", s.atRisk(false)...)
	set.add("insert", "AFTER INSERT", "", inserted...)
	set.add("evict", "BEFORE "+s.updateOf(s.uniqueColumns()), "", s.atRisk(true)...)
	set.add("update", "BEFORE UPDATE", changed, s.entry(s.Columns, "old", op, mask))
	set.add("rekey", "AFTER "+s.updateOf(s.Table.Names(s.Table.Key)), rekeyed, inserted...)
	set.add("delete", "BEFORE DELETE", "", s.entry(s.Columns, "old", opCode(txfile.Delete), every))
	return set.triggers
}

// every stands in the log for engine.Every, and is shorter.
const every = "NULL"

func opCode(op txfile.Op) string { return fmt.Sprint(uint8(op)) }

// entry returns the statement that logs columns of the row old or new.
func (s source) entry(columns []int, row, op, mask string) string {
	into, values := s.entryParts(columns, row, op, mask)
	return into + " VALUES (" + values + ")"
}

func (s source) entryParts(columns []int, row, op, mask string) (into, values string) {
	into = fmt.Sprintf("INSERT INTO %s (op, writer, mask", logName(s.Table.ID))
	values = op + ", (SELECT node FROM satchel_writer), " + mask
	for _, i := range columns {
		into += ", " + logColumn(s.Table, i)
		values += ", " + row + "." + sqlite.Quote(s.column(i).Name)
	}
	return into + ")", values
}

// atRisk returns the statements that log the rows which OR REPLACE would delete.
func (s source) atRisk(update bool) []string {
	table := sqlite.Quote(s.actual.Name)
	into, values := s.entryParts(s.Columns, table, opCode(txfile.Delete), every)
	return mapped(sqlite.AtRisk(s.actual, update), func(condition string) string {
		return into + " SELECT " + values + " FROM " + table + " WHERE " + condition
	})
}

// changes returns the test that an update changes something, and its Mask. A
// BEFORE trigger cannot rely on generated columns, so their bits are always set.
func (s source) changes() (test, mask string) {
	var tests, bits []string
	var generated engine.Mask
	for i, c := range s.Table.Columns {
		if s.column(i).Generated {
			generated |= engine.Bit(c.ID)
			continue
		}
		changed := sqlite.Changed(s.column(i))
		tests, bits = append(tests, changed), append(bits, fmt.Sprintf("CASE WHEN %s THEN %d ELSE 0 END", changed, engine.Bit(c.ID)))
	}
	if generated != 0 {
		bits = append(bits, fmt.Sprint(int64(generated)))
	}
	return sqlite.Balanced(tests, "OR"), sqlite.Balanced(bits, "|")
}

// uniqueColumns names the columns on which some uniqueness depends.
func (s source) uniqueColumns() []string {
	t := s.actual
	names := t.Names(t.Key)
	for _, index := range t.Indexes {
		if !index.Unique {
			continue
		}
		names = append(names, t.Names(sqlite.Mentioned(t, index.Where))...)
		for _, term := range index.Terms {
			if term.Column != "" {
				names = append(names, term.Column)
			}
			names = append(names, t.Names(sqlite.Mentioned(t, term.Expression))...)
		}
	}
	return names
}

// updateOf returns the event of an update that may change the named columns, so
// that other updates do not pay for the trigger.
func (s source) updateOf(names []string) string {
	t := s.actual
	if slices.ContainsFunc(names, func(name string) bool { return t.Columns[t.Column(name)].Generated }) {
		return "UPDATE"
	}
	slices.Sort(names)
	listed := mapped(slices.Compact(names), sqlite.Quote)
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !t.WithoutRowID && t.Column(name) < 0 {
			listed = append(listed, name)
		}
	}
	return "UPDATE OF " + strings.Join(listed, ", ")
}
