package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// NextIDView is a node's HubNextIDView. It also passes the keys that AUTOINCREMENT has counted,
// since a table that the application has rebuilt has no trigger to move its blocks.
const NextIDView = `CREATE VIEW satchel_next_id(name, id) AS
SELECT name COLLATE NOCASE, min(max(next,
  coalesce((SELECT seq + 1 FROM sqlite_sequence s WHERE s.name = b.name COLLATE NOCASE AND seq + 1 < stop), 0)))
FROM satchel_blocks b WHERE next < stop GROUP BY name COLLATE NOCASE`

// HubNextIDView gives the lowest unused key of each table that has blocks. It
// names no table of the user's, so that it stands in the way of no migration.
const HubNextIDView = `CREATE VIEW satchel_next_id(name, id) AS
SELECT name COLLATE NOCASE, min(next) FROM satchel_blocks WHERE next < stop GROUP BY name COLLATE NOCASE`

// CreateTrigger returns the statement that makes a trigger. name is SQL, and event includes BEFORE,
// AFTER or INSTEAD OF. when may be empty. body has the statements, without the last semicolon.
//
// Hubs and nodes notice a lapse by comparing this text with what is installed, so it must not change.
func CreateTrigger(name, event, table, when, body string) string {
	if when != "" {
		when = " WHEN " + when
	}
	return "CREATE TRIGGER " + name + " " + event + " ON " + Quote(table) + when + " BEGIN\n" + body + ";\nEND"
}

// AdvanceKey returns the trigger statement that moves a block past the key of
// the new row.
func AdvanceKey(t *schema.Table) string {
	const advance = "UPDATE satchel_blocks SET next = %[1]s + 1 WHERE tbl = %[2]d AND %[1]s >= next AND %[1]s < stop"
	return fmt.Sprintf(advance, "new."+Quote(t.SerialColumn().Name), t.ID)
}

// Changed returns the test, for an UPDATE trigger, that the old and new values
// of c differ in bits or storage class. SQL cannot tell 0.0 from -0.0, so in a
// column that can hold both a float zero always counts as changed.
func Changed(c *schema.Column) string {
	test := "old.%[1]s IS NOT new.%[1]s COLLATE BINARY"
	if c.Affinity == value.None {
		test += " OR typeof(old.%[1]s) <> typeof(new.%[1]s) OR new.%[1]s IS 0 AND typeof(new.%[1]s) = 'real'"
	}
	return "(" + fmt.Sprintf(test, Quote(c.Name)) + ")"
}

// AtRisk returns a condition for each way in which rows of t must be unique:
// the key, the rowid, and each unique index. In a BEFORE trigger it finds, in
// the table called by its quoted Name, the one row that OR REPLACE would delete
// without a trace. That row may yet survive: the statement may have another
// conflict clause, or the new row lie outside a partial index. The key's columns
// must have the collations of the PRIMARY KEY clause, as DescribeTable gives them.
func AtRisk(t *schema.Table, update bool) []string {
	table, rowid := Quote(t.Name), RowIDName(t)
	var conditions []string
	if len(t.Key) > 0 && !t.KeyUndeclared {
		var key schema.Index
		for _, c := range t.Key {
			key.Terms = append(key.Terms, schema.Term{Column: t.Columns[c].Name, Collation: t.Columns[c].Collation})
		}
		conditions = append(conditions, conflictCondition(t, key))
	}
	if rowid != "" && (!t.RowID || t.KeyUndeclared) {
		conditions = append(conditions, table+"."+rowid+" = new."+rowid)
	}
	for _, index := range t.Indexes {
		if index.Unique || index.Name == "" {
			conditions = append(conditions, conflictCondition(t, index))
		}
	}
	if !update {
		return conditions
	}
	identity := []string{table + "." + rowid + " = old." + rowid}
	if rowid == "" {
		identity = nil
		for _, name := range t.Names(t.Key) {
			identity = append(identity, table+"."+Quote(name)+" IS old."+Quote(name)+" COLLATE BINARY")
		}
	}
	for i := range conditions {
		conditions[i] += " AND NOT (" + strings.Join(identity, " AND ") + ")"
	}
	return conditions
}

// RowIDNames are the names of the rowid, each unless a column has taken it.
var RowIDNames = []string{"rowid", "_rowid_", "oid"}

// UsableRowIDNames returns the names by which SQL can reach the rowid of t.
func UsableRowIDNames(t *schema.Table) []string {
	if t.WithoutRowID {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(RowIDNames), func(name string) bool { return t.Column(name) >= 0 })
}

// RowIDName returns a name for the rowid of t, or "" if it has none.
func RowIDName(t *schema.Table) string {
	free := slices.IndexFunc(RowIDNames, func(name string) bool { return t.Column(name) < 0 })
	if free < 0 || t.WithoutRowID {
		return ""
	}
	return RowIDNames[free]
}

func conflictCondition(t *schema.Table, index schema.Index) string {
	var tests []string
	for _, term := range index.Terms {
		if term.Expression != "" {
			stored := bracket(singleQuoted(t, term.Expression)) + Collate(term.Collation)
			tests = append(tests, stored+" = "+overNewRow(t, term.Expression, 0))
			continue
		}
		c := &t.Columns[t.Column(term.Column)]
		tests = append(tests, Quote(t.Name)+"."+Quote(c.Name)+Collate(term.Collation)+" = "+incomingValue(t, c, 0))
	}
	if index.Where != "" {
		tests = append(tests, bracket(singleQuoted(t, index.Where)))
	}
	return strings.Join(tests, " AND ")
}

// incomingValue is what c will hold, as a BEFORE trigger can know it. There, a
// generated column is worked out only from the columns that the trigger names,
// and REPLACE has yet to put a default in the place of a forbidden NULL.
func incomingValue(t *schema.Table, c *schema.Column, depth int) string {
	switch {
	case c.Expression != "" && depth < len(t.Columns):
		return overNewRow(t, c.Expression, depth+1)
	case c.NotNull && c.Default != "":
		return "coalesce(new." + Quote(c.Name) + ", " + defaultValue(c.Default) + ")"
	}
	return "new." + Quote(c.Name)
}

// defaultValue makes an expression of a default, where a lone name means its text.
func defaultValue(sql string) string {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))
	if len(tokens) == 1 && (tokens[0].Kind == sqltext.Quoted || tokens[0].Kind == sqltext.Word) &&
		!tokens[0].Is("NULL", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP") {
		return Literal(tokens[0].Name())
	}
	return sql
}

func overNewRow(t *schema.Table, expression string, depth int) string {
	expression = singleQuoted(t, expression)
	var columns []string
	for _, i := range Mentioned(t, expression) {
		columns = append(columns, incomingValue(t, &t.Columns[i], depth)+" AS "+Quote(t.Columns[i].Name))
	}
	if columns == nil {
		return bracket(expression)
	}
	return "(SELECT " + bracket(expression) + " FROM (SELECT " + strings.Join(columns, ", ") + "))"
}

// Mentioned returns the indexes of the columns of t whose names occur in an expression.
func Mentioned(t *schema.Table, expression string) []int {
	var columns []int
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(expression))
	for i, token := range tokens {
		isName := token.Kind == sqltext.Word || token.Kind == sqltext.Quoted
		isCall := i+1 < len(tokens) && tokens[i+1].Is("(")
		if !isName || isCall {
			continue
		}
		if c := t.Column(token.Name()); c >= 0 && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// IndexedColumns returns the indexes of the columns of t on which the entries of an index depend.
func IndexedColumns(t *schema.Table, index schema.Index) []int {
	columns := Mentioned(t, index.Where)
	for _, term := range index.Terms {
		if c := t.Column(term.Column); c >= 0 && term.Expression == "" {
			columns = append(columns, c)
		}
		columns = append(columns, Mentioned(t, term.Expression)...)
	}
	return columns
}

// UniqueColumns returns the indexes of the columns of t on which its key or a unique index depends.
// A column may come more than once.
func UniqueColumns(t *schema.Table) []int {
	columns := slices.Clone(t.Key)
	for _, index := range t.Indexes {
		if index.Unique {
			columns = append(columns, IndexedColumns(t, index)...)
		}
	}
	return columns
}

// StopsLaterTriggers reports whether a trigger can end early without undoing its statement, so that
// the triggers after it do not fire: by RAISE(IGNORE), RAISE(FAIL) or a statement with OR FAIL.
func StopsLaterTriggers(sql string) bool {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))
	for i := 2; i < len(tokens); i++ {
		raises := tokens[i-2].Is("RAISE") && tokens[i].Is("IGNORE", "FAIL")
		orFails := tokens[i-1].Is("OR") && tokens[i].Is("FAIL")
		if raises || orFails {
			return true
		}
	}
	return false
}

// Trigger is a trigger as the database stores it.
type Trigger struct{ Name, Table, SQL string }

// Triggers lists the database's triggers, oldest first. Of those on one event,
// the newest fires first.
func (c *Conn) Triggers() (triggers []Trigger, err error) {
	const query = "SELECT name, tbl_name, sql FROM main.sqlite_master WHERE type = 'trigger' ORDER BY rowid"
	err = c.Query(query, func(row []any) error {
		triggers = append(triggers, Trigger{fmt.Sprint(row[0]), fmt.Sprint(row[1]), fmt.Sprint(row[2])})
		return nil
	})
	return triggers, err
}
