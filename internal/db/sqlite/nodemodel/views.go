package nodemodel

import (
	"fmt"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// CreateView creates a view, unless the target could not open a node that has it.
func (m *Model) CreateView(sql string, omitted func(column string) bool) error {
	// SQLite takes a double-quoted name that it does not know for a string, but never one in backticks.
	tokens := sqltext.SQLite.Tokens(sql)
	for i, t := range tokens {
		if t.Kind == sqltext.Quoted && omitted(t.Name()) {
			tokens[i].Text = "`" + strings.ReplaceAll(t.Name(), "`", "``") + "`"
		}
	}
	sql = sqltext.Join(tokens)
	if err := m.require(sqlite.NeedsOf(sql).Syntax); err != nil {
		return err
	}
	return m.conn.Script(sql)
}

// TryView compiles a query of a view.
func (m *Model) TryView(name string) error { return compileView(m.conn, name) }

func compileView(conn *sqlite.Conn, name string) error {
	return compile(conn, "SELECT * FROM "+sqlite.Quote(name))
}

// DropView drops a view, if it exists.
func (m *Model) DropView(name string) error {
	return m.conn.Script("DROP VIEW IF EXISTS " + sqlite.Quote(name))
}

// LacksName reports whether an error says that there is no such table or column.
func (m *Model) LacksName(err error) bool {
	message := err.Error()
	return strings.Contains(message, "no such table") || strings.Contains(message, "no such column")
}

// Alias gives a node's table the names that it has at the hub.
type Alias struct {
	Hub *schema.Table
	// Table is the table's name at nodes.
	Table string
	// Columns has the name at nodes of each column of Hub, or "" where nodes lack it.
	Columns []string
}

// WithAliases puts a query inside a WITH that supplies the aliases.
func (m *Model) WithAliases(query string, aliases []Alias) string {
	var outer, inner []string
	for _, alias := range aliases {
		var columns []string
		for i, name := range alias.Columns {
			if name != "" {
				columns = append(columns, sqlite.Quote(name)+" AS "+sqlite.Quote(alias.Hub.Columns[i].Name))
			}
		}
		// It takes two steps, since a WITH cannot read the table whose name it takes.
		step := fmt.Sprintf("satchel_%d", alias.Hub.ID)
		rows := fmt.Sprintf("SELECT %s FROM %s", strings.Join(columns, ", "), sqlite.Quote(alias.Table))
		outer = append(outer, fmt.Sprintf("%s AS (%s)", step, rows))
		inner = append(inner, fmt.Sprintf("%s AS (SELECT * FROM %s)", sqlite.Quote(alias.Hub.Name), step))
	}
	return fmt.Sprintf("WITH %s\nSELECT * FROM (WITH %s\nSELECT * FROM (%s))",
		strings.Join(outer, ", "), strings.Join(inner, ", "), query)
}

// ViewTracer is a scratch database of views. atnode.ViewTracer describes its methods.
type ViewTracer struct {
	conn *sqlite.Conn
}

// OpenViewTracer creates the tables, with only the names of their columns, and the views.
// It skips what cannot be created: that does not work in a Model either, which reports the cause.
func OpenViewTracer(extend sqlite.Extend, tables []*schema.Table, views []schema.View) (*ViewTracer, error) {
	conn, err := sqlite.Memory(extend)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		var columns []string
		for _, c := range t.Columns {
			columns = append(columns, sqlite.Quote(c.Name))
		}
		_ = conn.Script(fmt.Sprintf("CREATE TABLE %s (%s)", sqlite.Quote(t.Name), strings.Join(columns, ", ")))
	}
	for _, view := range views {
		_ = conn.Script(view.SQL)
	}
	return &ViewTracer{conn}, nil
}

// Close frees the database.
func (v *ViewTracer) Close() { v.conn.Close() }

// Reads calls each for the columns that SQLite asks leave to read as it compiles a view.
func (v *ViewTracer) Reads(view string, each func(table, column string)) {
	v.conn.Raw().RegisterAuthorizer(func(action int, table, column, _ string) int {
		if action == sqlite3.SQLITE_READ {
			each(table, column)
		}
		return sqlite3.SQLITE_OK
	})
	_ = compileView(v.conn, view)
	v.conn.Raw().RegisterAuthorizer(nil)
}

// Columns names the columns of a table or view.
func (v *ViewTracer) Columns(name string) (columns []string) {
	rows, _ := v.conn.Rows("SELECT name FROM pragma_table_info(?)", name) // a broken view has none
	for _, row := range rows {
		columns = append(columns, fmt.Sprint(row[0]))
	}
	return columns
}
