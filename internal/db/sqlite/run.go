package sqlite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// userStatement is one of the user's statements, with numbered parameters.
type userStatement struct {
	sql string
	// names has the name of ?1, ?2 and so on.
	names []string
}

// Run runs the user's statements as engine.Tx.Run does. Names of parameters ignore ASCII case.
func (c *Conn) Run(sql string, args map[string]any, each engine.Each) (columns []string, err error) {
	statements, err := c.userScript(sql)
	if err != nil {
		return nil, err
	}
	for i, statement := range statements {
		values := make([]any, len(statement.names))
		for i, name := range statement.names {
			values[i], err = argument(args, name)
			if err != nil {
				return nil, err
			}
		}
		var receive engine.Each
		if i == len(statements)-1 {
			receive = each
		}
		columns, err = c.queryUser(statement.sql, receive, values)
		if err != nil {
			return nil, err
		}
		columns = slices.Clone(columns) // the driver keeps its own
		for i, name := range statement.names {
			if at := slices.Index(columns, "?"+strconv.Itoa(i+1)); at >= 0 {
				columns[at] = ":" + name
			}
		}
	}
	return columns, nil
}

func argument(args map[string]any, name string) (any, error) {
	if v, ok := args[name]; ok {
		return v, nil
	}
	folded := value.Fold(name)
	for other, v := range args {
		if value.Fold(other) == folded {
			return v, nil
		}
	}
	return nil, fmt.Errorf("there is no value for :%s; check its spelling", name)
}

func (c *Conn) userScript(sql string) ([]userStatement, error) {
	if statements, ok := c.scripts[sql]; ok {
		return statements, nil
	}
	var statements []userStatement
	for _, text := range sqltext.SQLite.Statements(sql) {
		statement, err := numberParameters(text)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	if c.scripts == nil || len(c.scripts) >= maxCached {
		c.scripts = map[string][]userStatement{}
	}
	c.scripts[sql] = statements
	return statements, nil
}

// forbiddenStatements cannot run inside a transaction of Satchel's. EXPLAIN is among them
// because a pragma acts as it is compiled.
var forbiddenStatements = []string{
	"BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE", "ATTACH", "DETACH", "PRAGMA", "VACUUM", "EXPLAIN",
}

func numberParameters(sql string) (userStatement, error) {
	var s userStatement
	tokens := sqltext.SQLite.Tokens(sql)
	if tokens[0].Is(forbiddenStatements...) {
		return s, fmt.Errorf("%s cannot be used here, inside a transaction of Satchel's; take it out",
			strings.ToUpper(tokens[0].Text))
	}
	for i, t := range tokens {
		if t.Is("?", "@", "$", ":") {
			return s, fmt.Errorf("a parameter that starts with %s has no value here; write it as :name", t.Text)
		}
		if t.Kind != sqltext.Parameter {
			continue
		}
		n := slices.Index(s.names, t.Name())
		if n < 0 {
			n = len(s.names)
			s.names = append(s.names, t.Name())
		}
		tokens[i].Text = "?" + strconv.Itoa(n+1)
	}
	s.sql = sqltext.Join(tokens)
	return s, nil
}
