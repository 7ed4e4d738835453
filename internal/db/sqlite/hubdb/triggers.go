package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Old values are logged by BEFORE triggers, which run ahead of all that a
// change sets off, whatever the order of the user's triggers. The price is an
// entry for a change that is then ignored, which costs a cycle one read of the
// row. Only an Insert, which says that there was no row, must wait for AFTER.

const triggerPrefix = sqlite.HubTriggerPrefix

// captureVersion goes up whenever a log or its triggers must be made in another way.
// Release 1 recorded none.
const captureVersion = 2

// triggerSet writes the triggers of one owner on one table.
type triggerSet struct {
	owner, table string
	triggers     []sqlite.Trigger
}

func (s *triggerSet) add(name, event, when string, statements ...string) {
	if len(statements) == 0 {
		return
	}
	name = triggerPrefix + s.owner + "_" + name
	body := "  " + strings.Join(statements, ";\n  ")
	sql := sqlite.CreateTrigger(name, event, s.table, when, body)
	s.triggers = append(s.triggers, sqlite.Trigger{Name: name, Table: s.table, SQL: sql})
}

func watchTriggers(id int64, table string) []sqlite.Trigger {
	set := triggerSet{owner: watchOwner(id), table: table}
	count := fmt.Sprintf("UPDATE satchel_watched SET changes = changes + 1 WHERE id = %d", id)
	for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
		set.add(strings.ToLower(event), "BEFORE "+event, "", count)
	}
	return set.triggers
}

// capturedTable is a captured table, with the table as the database has it now.
type capturedTable struct {
	engine.Captured
	actual  *schema.Table
	uniques []string
	// kept lists the columns that the log's Deletes have room for.
	kept []int
}

// describeCaptured describes a captured table. It fails unless the database has every column of c.
func (tx *transaction) describeCaptured(c engine.Captured) (capturedTable, error) {
	actual, err := tx.conn.DescribeTable(c.Table.Name)
	if err != nil {
		return capturedTable{}, err
	}
	if actual == nil || len(actual.Columns) == 0 {
		return capturedTable{}, fmt.Errorf("there is no ordinary table %s to capture; run `satchel hub setup`",
			c.Table.Name)
	}
	for _, column := range c.Table.Columns {
		if actual.Column(column.Name) < 0 {
			return capturedTable{}, fmt.Errorf("there is no column %s.%s to capture; run `satchel hub setup`",
				c.Table.Name, column.Name)
		}
	}
	return capturedTable{Captured: c, actual: actual, uniques: uniqueSignatures(actual)}, nil
}

// column returns the actual column for an index in the captured table.
func (s capturedTable) column(i int) *schema.Column {
	return &s.actual.Columns[s.actual.Column(s.Table.Columns[i].Name)]
}

func (s capturedTable) triggers() []sqlite.Trigger {
	set := triggerSet{owner: logOwner(s.Table.ID), table: s.actual.Name}
	ofKey := updateOf(s.actual, s.Table.Names(s.Table.Key))
	ofUnique := updateOf(s.actual, s.actual.Names(sqlite.UniqueColumns(s.actual)))
	rekeyed := s.anyOfKey(sqlite.Changed)
	rekeyMarks := fmt.Sprintf("CASE WHEN %s THEN %d ELSE %d END", s.anyOfKey(movedValue), markMoved, markRespelled)
	changed, mask := s.changes()
	beforeInsert := s.logReplaced(false)
	insertMarks := noMarks
	if s.choosesKey() {
		beforeInsert = append(beforeInsert, s.noteKey())
		insertMarks = s.chosenMark()
	}

	set.add("displace", "BEFORE INSERT", "", beforeInsert...)
	set.add("insert", "AFTER INSERT", "", s.logInsert(insertMarks)...)
	set.add("evict", "BEFORE "+ofUnique, "", s.logReplaced(true)...)
	set.add("update", "BEFORE UPDATE", changed+" AND NOT "+s.anyOfKey(rewrittenValue),
		s.entry(s.Columns, "old", txfile.Update, mask))
	set.add("leave", "BEFORE "+ofKey, rekeyed, s.logDelete(s.isOldRow(), rekeyMarks))
	set.add("rekey", "AFTER "+ofKey, rekeyed, s.logInsert(rekeyMarks)...)
	set.add("delete", "BEFORE DELETE", "", s.logDelete(s.isOldRow(), noMarks))
	return set.triggers
}

// anyOfKey returns the condition that a test holds for some column of the key.
func (s capturedTable) anyOfKey(test func(*schema.Column) string) string {
	return sqlite.JoinBalanced(mapped(s.Table.Key, func(i int) string { return test(s.column(i)) }), "OR")
}

// rewrittenValue is sqlite.Changed, but holds only if the statement set the column.
func rewrittenValue(c *schema.Column) string {
	test := "old.%[1]s IS NOT new.%[1]s COLLATE BINARY"
	if c.Affinity == value.None {
		test += " OR typeof(old.%[1]s) <> typeof(new.%[1]s)"
	}
	return fmt.Sprintf(test, sqlite.Quote(c.Name))
}

// movedValue returns the test that the new value of c is more than another spelling of the old.
func movedValue(c *schema.Column) string {
	collation := ""
	if isBuiltInCollation(c.Collation) {
		collation = c.Collation
	}
	return fmt.Sprintf("old.%[1]s IS NOT new.%[1]s%[2]s", sqlite.Quote(c.Name), sqlite.Collate(collation))
}

// isBuiltInCollation reports whether every application's SQLite has the collation.
func isBuiltInCollation(collation string) bool {
	return collation == "" || collation == "NOCASE" || collation == "RTRIM"
}

func opCode(op txfile.Op) string { return fmt.Sprint(uint8(op)) }

// logInsert returns the statements that follow the arrival of the row new under its key.
func (s capturedTable) logInsert(marks string) []string {
	statements := []string{s.entry(s.Table.Key, "new", txfile.Insert, marks)}
	if s.Leased {
		statements = append(statements, sqlite.AdvanceKey(s.Table))
	}
	return statements
}

// entry returns the statement that logs columns of the row old or new.
func (s capturedTable) entry(columns []int, row string, op txfile.Op, mask string) string {
	names, values := s.entryParts(columns, row, op, mask)
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
		logName(s.Table.ID), strings.Join(names, ", "), strings.Join(values, ", "))
}

func (s capturedTable) entryParts(columns []int, row string, op txfile.Op, mask string) (names, values []string) {
	names = []string{"op", "writer", "mask"}
	values = []string{opCode(op), "(SELECT node FROM satchel_writer)", mask}
	for _, i := range columns {
		names = append(names, logColumn(s.Table, i))
		values = append(values, row+"."+sqlite.Quote(s.column(i).Name))
	}
	return names, values
}

// logReplaced returns the statements that log the rows which OR REPLACE would delete.
func (s capturedTable) logReplaced(update bool) []string {
	return mapped(sqlite.AtRisk(s.actual, update), func(condition string) string {
		return s.logDelete(condition, noMarks)
	})
}

// isOldRow returns the condition that finds the row old in the table.
func (s capturedTable) isOldRow() string {
	table := sqlite.Quote(s.actual.Name)
	return sqlite.JoinBalanced(mapped(identityColumns(s.actual), func(c schema.Column) string {
		return fmt.Sprintf("%s.%[2]s IS old.%[2]s%s", table, c.Name, sqlite.Collate(c.Collation))
	}), "AND")
}

// identityColumns returns columns that tell the rows of t apart, with their names as SQL.
func identityColumns(t *schema.Table) []schema.Column {
	if rowid := sqlite.RowIDName(t); rowid != "" && !t.RowID {
		return []schema.Column{{Name: rowid, Affinity: value.Integer}}
	}
	var columns []schema.Column
	for i, c := range t.Columns {
		if len(t.Key) == 0 || slices.Contains(t.Key, i) {
			c.Name = sqlite.Quote(c.Name)
			columns = append(columns, c)
		}
	}
	return columns
}

// changes returns the test that an update changes something, and the expression for
// what, as encodeChanged has it. A BEFORE trigger cannot rely on generated columns,
// so those always count.
func (s capturedTable) changes() (test, mask string) {
	operator, nothing := "|", "0"
	literal := func(id txfile.ColumnID) string { return fmt.Sprint(int64(engine.Bit(id))) }
	if engine.SharesBits(s.Table) {
		operator, nothing = "||", "''"
		literal = func(id txfile.ColumnID) string { return sqlite.Literal(sqlite.ListedColumn(id)) }
	}
	var tests []string
	parts := []string{nothing}
	for i, c := range s.Table.Columns {
		if s.column(i).Generated {
			parts = append(parts, literal(c.ID))
			continue
		}
		changed := sqlite.Changed(s.column(i))
		tests = append(tests, changed)
		if !slices.Contains(s.Table.Key, i) {
			parts = append(parts, fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", changed, literal(c.ID), nothing))
		}
	}
	return sqlite.JoinBalanced(tests, "OR"), sqlite.JoinBalanced(parts, operator)
}

// updateOf returns the event of an update that may change the named columns, so
// that other updates do not pay for the trigger.
func updateOf(t *schema.Table, names []string) string {
	if slices.ContainsFunc(names, func(name string) bool { return t.Columns[t.Column(name)].Generated }) {
		return "UPDATE"
	}
	slices.Sort(names)
	listed := mapped(slices.Compact(names), sqlite.Quote)
	listed = append(listed, sqlite.UsableRowIDNames(t)...)
	return "UPDATE OF " + strings.Join(listed, ", ")
}
