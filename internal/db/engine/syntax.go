package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// Syntax writes the statements that `hub setup` needs in order to check the rules, for Tx.Inspect
// and Tx.Run. Its fields say how one engine's SQL differs from another's.
//
// An expression that a method takes is the user's, and must have matching brackets.
type Syntax struct {
	// MaxNameLength is the most bytes that a table's name may have, or 0 if there is no limit.
	MaxNameLength int
	// CastParameters is set if a parameter has no type until it is cast to one.
	CastParameters bool
	// NullKeyAdvice tells a user how to make the database fill in a key of one column that it
	// leaves NULL. It is empty if there is nothing to tell.
	NullKeyAdvice string
}

// Columns lists some columns of a table, as a statement would name them.
func (Syntax) Columns(t *schema.Table, columns []int) string {
	names := t.Names(columns)
	for i, name := range names {
		names[i] = quote(name)
	}
	return strings.Join(names, ", ")
}

func (Syntax) table(t *schema.Table) string {
	if t.Namespace != "" {
		return quote(t.Namespace) + "." + quote(t.Name)
	}
	return quote(t.Name)
}

// CreateIndex returns a statement that indexes some columns of a table.
func (s Syntax) CreateIndex(t *schema.Table, columns []int) string {
	name := t.Name + "_by_" + strings.Join(t.Names(columns), "_")
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", quote(name), s.table(t), s.Columns(t, columns))
}

// DropTable returns a statement that drops a table, if it exists.
func (s Syntax) DropTable(t *schema.Table) string { return "DROP TABLE IF EXISTS " + s.table(t) }

// CreateNextIDPlaceholder returns a statement that lets SQL which reads satchel_next_id compile
// before the first Install has created that view.
func (Syntax) CreateNextIDPlaceholder() string {
	return "CREATE TABLE IF NOT EXISTS satchel_next_id (name TEXT, id BIGINT)"
}

// SelectView returns a query for the whole of a view.
func (Syntax) SelectView(name string) string { return "SELECT * FROM " + quote(name) }

// SelectValue returns a query for the value of an expression that reads no row.
func (Syntax) SelectValue(expression string) string { return "SELECT (" + expression + ") " }

// SelectValues returns a query for the value of an expression in each row of a table.
func (s Syntax) SelectValues(t *schema.Table, expression string) string {
	return fmt.Sprintf("SELECT (%s\n) FROM %s", expression, s.table(t))
}

// SelectValueOfParameters returns a query for the value of an expression in one row of a table.
// The row has only the given columns, and its column N comes from the parameter :cN.
func (s Syntax) SelectValueOfParameters(t *schema.Table, columns []int, expression string) string {
	query := "SELECT (" + expression + "\n) "
	if len(columns) == 0 {
		return query
	}
	var terms []string
	for _, i := range columns {
		term := fmt.Sprint(":c", i)
		if s.CastParameters {
			term = "CAST(" + term + " AS " + t.Columns[i].Native + ")"
		}
		terms = append(terms, term+" AS "+quote(t.Columns[i].Name))
	}
	return query + "FROM (SELECT " + strings.Join(terms, ", ") + ") AS " + quote(t.Name)
}

// SelectWhere returns a query with a row for each row of a table that meets a condition.
func (s Syntax) SelectWhere(t *schema.Table, condition string) string {
	return "SELECT 1 FROM " + s.table(t) + " WHERE (" + condition + ") "
}

// ProbeCondition returns a query that compiles only if a condition reads no more of a table than
// the given columns: no other column, no rowid, and no aggregate.
func (s Syntax) ProbeCondition(t *schema.Table, columns []int, condition string) string {
	selected := cmp.Or(s.Columns(t, columns), "1")
	return fmt.Sprintf("SELECT 1 FROM (SELECT %s FROM %s) AS %s WHERE (%s)",
		selected, s.table(t), quote(t.Name), condition)
}

// ProbeValue is ProbeCondition for an expression of any type.
func (s Syntax) ProbeValue(t *schema.Table, columns []int, expression string) string {
	return s.ProbeCondition(t, columns, expression) + " IS NULL"
}

// Evaluates returns a condition that holds for every row in which an expression does not fail.
func (Syntax) Evaluates(expression string) string {
	return "length(CAST((" + expression + "\n) IS NULL AS TEXT)) > 0"
}

// SelectAnyRow returns a query that gives one row unless a table is empty.
func (s Syntax) SelectAnyRow(t *schema.Table) string {
	return "SELECT 1 FROM " + s.table(t) + " LIMIT 1"
}

// SelectAnyNotNull returns a query that gives one row unless the columns are NULL throughout a table.
func (s Syntax) SelectAnyNotNull(t *schema.Table, columns []int) string {
	var tests []string
	for _, name := range t.Names(columns) {
		tests = append(tests, quote(name)+" IS NOT NULL")
	}
	return fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", s.table(t), strings.Join(tests, " OR "))
}

// SelectDuplicate returns a query for one set of values that several rows have in the given columns.
// The rows are those of the query source, or if that is empty, those of the table.
func (s Syntax) SelectDuplicate(t *schema.Table, columns []int, source string) string {
	from := s.table(t)
	if source != "" {
		from = "(" + source + ") AS satchel_rows"
	}
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY %[1]s HAVING count(*) > 1 LIMIT 1", s.Columns(t, columns), from)
}

// SelectNodeNames returns a query for each node's name: as (node, value), or else as (node).
func (Syntax) SelectNodeNames(withValues bool) string {
	if withValues {
		return "SELECT name AS node, name AS value FROM satchel_nodes"
	}
	return "SELECT DISTINCT name AS node FROM satchel_nodes"
}

// SelectNodeParameter returns a query for the nodes that have a parameter: as (node, value), or else as (node).
func (Syntax) SelectNodeParameter(name string, withValues bool) string {
	from := " FROM satchel_params WHERE name = '" + strings.ReplaceAll(name, "'", "''") + "'"
	if withValues {
		return "SELECT node, value" + from
	}
	return "SELECT DISTINCT node" + from
}

// SelectNodesOf returns a query for the distinct nodes of a query that gives (node, value).
func (Syntax) SelectNodesOf(pairs string) string {
	return "WITH satchel_pairs (node, value) AS (" + pairs + ") SELECT DISTINCT node FROM satchel_pairs"
}
