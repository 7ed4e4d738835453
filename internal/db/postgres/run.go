package postgres

import (
	"fmt"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// userStatement is one of the user's statements, with a parameter for each use
// of a name, since each use may call for another type.
type userStatement struct {
	// sql has $1, $2 and so on in place of the names.
	sql        string
	isQuery    bool
	parameters []parameter
	// inserts names the tables that the statement says it inserts into.
	inserts []string
}

// parameter is one use of a :name.
type parameter struct {
	name string
	// position counts characters from 1, as the server's errors do.
	position int
	// isOperand is set where the parameter stands beside an operator of arithmetic or order.
	isOperand bool
}

// parameterTypes has the OID of each parameter of a statement. 0 leaves the choice to the server.
type parameterTypes = []uint32

// refuseTransactionControl keeps the user's SQL from ending Satchel's transaction.
func refuseTransactionControl(words []sqltext.Token) error {
	if words[0].Is("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE") ||
		words[0].Is("PREPARE") && len(words) > 1 && words[1].Is("TRANSACTION") {
		return fmt.Errorf("%s cannot be used here, since Satchel runs the SQL in a transaction of its own: "+
			"leave it out", words[0].Text)
	}
	return nil
}

func parseScript(script string) ([]userStatement, error) {
	var statements []userStatement
	for _, sql := range sqltext.Postgres.Statements(script) {
		s, err := parseStatement(sql)
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

func parseStatement(sql string) (userStatement, error) {
	tokens := sqltext.Postgres.Tokens(sql)
	words := sqltext.WithoutSpace(tokens)
	if err := refuseTransactionControl(words); err != nil {
		return userStatement{}, err
	}
	s := userStatement{isQuery: words[0].Is("SELECT", "VALUES"), inserts: insertedInto(words)}
	isOperator := func(word int) bool {
		return 0 <= word && word < len(words) && words[word].Is("+", "-", "*", "/", "%", "<", ">")
	}
	position := 1
	word := 0
	for i, token := range tokens {
		if token.Kind == sqltext.Parameter {
			isOperand := isOperator(word-1) || isOperator(word+1)
			s.parameters = append(s.parameters, parameter{name: token.Name(), position: position, isOperand: isOperand})
			tokens[i].Text = numbered(" $", len(s.parameters))
		}
		position += utf8.RuneCountInString(tokens[i].Text)
		if token.Kind != sqltext.Space {
			word++
		}
	}
	s.sql = sqltext.Join(tokens)
	return s, nil
}

func (tx *transaction) Run(sql string, args map[string]any, each engine.Each) ([]string, error) {
	return tx.RunIn(nil, sql, args, each)
}

func (tx *transaction) RunIn(
	forms []form.Form, sql string, args map[string]any, each engine.Each,
) (columns []string, err error) {
	statements, err := parseScript(sql)
	if err != nil {
		return nil, err
	}
	for i, s := range statements {
		stmt, err := tx.bindUser(s, args, forms)
		if err != nil {
			return nil, err
		}
		if err := tx.watch.beforeRun(); err != nil {
			return nil, err
		}
		settings, err := tx.ruledSettingStatements(s.inserts...)
		if err != nil {
			return nil, err
		}
		tx.session.queued = append(tx.session.queued, settings...)
		var receiver engine.Each
		if i == len(statements)-1 {
			receiver = each
		}
		err = tx.withTimeLimit(func() (err error) {
			columns, err = tx.session.query(stmt, pgvalue.Forms(forms).Decode, receiver)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// bindUser binds a statement's parameters from args, as text of the types that the server expects.
func (tx *transaction) bindUser(s userStatement, args map[string]any, forms pgvalue.Forms) (boundStatement, error) {
	values, err := s.arguments(args)
	if err != nil {
		return boundStatement{}, err
	}
	oids, err := tx.parameterTypes(s, values)
	if err != nil {
		return boundStatement{}, err
	}
	stmt := boundStatement{sql: s.sql, textual: true, once: true}
	for i, given := range values {
		v, err := forms.Argument(oids[i], given)
		if err != nil {
			return boundStatement{}, err
		}
		if v == nil {
			stmt.add(oids[i], nil)
		} else {
			stmt.add(oids[i], append([]byte{}, pgvalue.Format(v)...)) // never nil, which is NULL
		}
	}
	return stmt, nil
}

// arguments returns the value of each parameter.
func (s userStatement) arguments(args map[string]any) (values []any, err error) {
	values = make([]any, len(s.parameters))
	for i, p := range s.parameters {
		arg, ok := args[p.name]
		if !ok {
			return nil, fmt.Errorf("the SQL uses :%s, which has no value here", p.name)
		}
		values[i], err = toNodeValue(arg)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// insertedInto returns the names, without namespaces, that follow INTO in a statement.
func insertedInto(words []sqltext.Token) (names []string) {
	for i := 1; i < len(words); i++ {
		if !words[i-1].Is("INTO") {
			continue
		}
		for i+2 < len(words) && words[i+1].Is(".") {
			i += 2
		}
		names = append(names, words[i].Name())
	}
	return names
}
