package sqlite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Inspect compiles a statement as engine.Tx.Inspect does. It gives Columns for a query only,
// and must not be called while another statement is running.
func (c *Conn) Inspect(sql string) (engine.Statement, error) {
	var s engine.Statement
	statements := sqltext.SQLite.Statements(sql)
	if len(statements) != 1 {
		return s, fmt.Errorf("there are %d statements where one is needed", len(statements))
	}
	numbered, err := numberParameters(statements[0])
	if err != nil {
		return s, err
	}
	relations, err := c.tablesAndViews()
	if err != nil {
		return s, err
	}
	used, err := c.uses(withStrictNames(numbered.sql))
	if err != nil {
		return s, err
	}
	s.Writes = used.writes
	for _, r := range relations {
		if name := value.Fold(r.name); used.tables[name] && !r.view && !r.virtual {
			s.Reads = append(s.Reads, r.name)
			s.Volatile = s.Volatile || r.shadow || strings.HasPrefix(name, "sqlite_")
		}
	}
	slices.Sort(s.Reads)
	s.Volatile = s.Volatile || used.impure || namesVolatile(statements[0], relations, map[string]bool{})
	if !s.Writes {
		s.Columns, err = c.resultColumns(statements[0])
	}
	return s, err
}

// withStrictNames swaps double quotes for backticks, which SQLite never takes
// for a string when no column has the name.
func withStrictNames(sql string) string {
	tokens := sqltext.SQLite.Tokens(sql)
	for i, t := range tokens {
		if t.Kind == sqltext.Quoted {
			tokens[i].Text = "`" + strings.ReplaceAll(t.Name(), "`", "``") + "`"
		}
	}
	return sqltext.Join(tokens)
}

// usage is what compiling a statement shows.
type usage struct {
	// tables has folded names.
	tables map[string]bool
	// impure is set if it calls a function that is not deterministic.
	impure bool
	writes bool
}

func (c *Conn) uses(sql string) (usage, error) {
	u := usage{tables: map[string]bool{}}
	functions := map[string]bool{}
	c.raw.RegisterAuthorizer(func(action int, first, second, _ string) int {
		switch action {
		case sqlite3.SQLITE_READ:
			u.tables[value.Fold(first)] = true
		case sqlite3.SQLITE_FUNCTION:
			functions[value.Fold(second)] = true
		}
		return sqlite3.SQLITE_OK
	})
	stmt, err := c.raw.Prepare(sql)
	c.raw.RegisterAuthorizer(nil)
	if err != nil {
		return u, classify(err)
	}
	u.writes = !stmt.(*sqlite3.SQLiteStmt).Readonly()
	if err := stmt.Close(); err != nil {
		return u, err
	}
	for name := range functions {
		const deterministic = 0x800
		const query = "SELECT count(*) FROM pragma_function_list " +
			"WHERE name = ? COLLATE NOCASE AND type = 's' AND NOT flags & ?"
		n, err := c.Int(query, name, deterministic)
		if err != nil {
			return u, err
		}
		u.impure = u.impure || n > 0
	}
	return u, c.addOpenedTables(sql, u.tables)
}

// addOpenedTables adds the folded names of the tables that a statement's program opens.
// The authorizer is not told of a table that is only joined with USING.
func (c *Conn) addOpenedTables(sql string, tables map[string]bool) error {
	program, err := c.explain(sql)
	if err != nil {
		return err
	}
	add := func(row []any) error {
		tables[value.Fold(row[0].(string))] = true
		return nil
	}
	for _, step := range program {
		opcode, page, database := step[1], step[3], step[4]
		opens := opcode == "OpenRead" || opcode == "ReopenIdx"
		if !opens || database != int64(0) {
			continue
		}
		if err := c.Query("SELECT tbl_name FROM sqlite_master WHERE rootpage = ?", add, page); err != nil {
			return err
		}
	}
	return nil
}

// namesVolatile reports whether sql, or a view that it names, asks for the time
// or names a table that no trigger can watch. It errs towards yes.
func namesVolatile(sql string, relations []relation, seen map[string]bool) bool {
	if readsClock(parsePhrase(sql)) {
		return true
	}
	for _, t := range sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql)) {
		name := value.Fold(t.Name())
		if t.Kind == sqltext.Parameter || seen[name] {
			continue
		}
		seen[name] = true
		if strings.HasPrefix(name, "pragma_") || name == "sqlite_master" || name == "sqlite_schema" {
			return true
		}
		i := slices.IndexFunc(relations, func(r relation) bool {
			return (r.view || r.virtual) && value.Fold(r.name) == name
		})
		if i >= 0 && (relations[i].virtual || namesVolatile(relations[i].sql, relations, seen)) {
			return true
		}
	}
	return false
}

// readsClock finds what makes the date functions, which SQLite calls
// deterministic, depend on the clock or the time zone.
func readsClock(p phrase) bool {
	for i, a := range p {
		call := p.at(i - 1)
		switch {
		case a.Kind == sqltext.String || a.Kind == sqltext.Quoted:
			if slices.Contains([]string{"now", "localtime", "utc", "subsec", "subsecond"}, value.Fold(a.Name())) {
				return true
			}
		case !a.Is("("):
		case call.Is("date", "time", "datetime", "julianday", "unixepoch") && len(a.inside) == 0,
			call.Is("strftime") && a.inside.index(",") < 0,
			readsClock(a.inside):
			return true
		}
	}
	return false
}

// resultColumns asks a view, because the driver tells the columns of a
// statement only by running it, and a view knows casts and compounds too.
func (c *Conn) resultColumns(query string) (columns []schema.Column, err error) {
	tokens := sqltext.SQLite.Tokens(query)
	for i, t := range tokens {
		if t.Kind == sqltext.Parameter {
			tokens[i].Text = "(NULL)"
		}
	}
	if err := c.Script("CREATE TEMP VIEW satchel_inspected AS " + sqltext.Join(tokens)); err != nil {
		return nil, err
	}
	err = c.Query("SELECT name, type FROM pragma_table_info('satchel_inspected', 'temp')", func(row []any) error {
		declared := row[1].(string)
		columns = append(columns, schema.Column{
			ID: txfile.ColumnID(len(columns)), Name: row[0].(string), Type: declared,
			Affinity: value.AffinityOf(declared),
		})
		return nil
	})
	return columns, errors.Join(err, c.Script("DROP VIEW temp.satchel_inspected"))
}
