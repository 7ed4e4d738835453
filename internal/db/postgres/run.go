package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// userStatement is one of the user's statements, with a parameter for each use
// of a name, since each use may call for another type.
type userStatement struct {
	sql        string
	query      bool
	parameters []parameter
	// inserts names the tables that it says it inserts into.
	inserts []string
}

type parameter struct {
	name string
	// position counts characters from 1, as the server's errors do.
	position int
	// operand is set where it stands beside an operator of arithmetic or order.
	operand bool
}

// binding is the types that a statement's parameters have.
type binding = []uint32

// refuseControl keeps the user's SQL from ending Satchel's transaction.
func refuseControl(solid []sqltext.Token) error {
	if solid[0].Is("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE") ||
		solid[0].Is("PREPARE") && len(solid) > 1 && solid[1].Is("TRANSACTION") {
		return fmt.Errorf("%s cannot be used here, since Satchel runs the SQL in a transaction of its own: leave it out", solid[0].Text)
	}
	return nil
}

func parseScript(script string) ([]userStatement, error) {
	var statements []userStatement
	for _, sql := range sqltext.Postgres.Statements(script) {
		tokens := sqltext.Postgres.Tokens(sql)
		solid := sqltext.WithoutSpace(tokens)
		if err := refuseControl(solid); err != nil {
			return nil, err
		}
		s := userStatement{query: solid[0].Is("SELECT", "VALUES"), inserts: insertedInto(solid)}
		operator := func(i int) bool { return 0 <= i && i < len(solid) && solid[i].Is("+", "-", "*", "/", "%", "<", ">") }
		position, seen := 1, 0
		for i, token := range tokens {
			if token.Kind == sqltext.Parameter {
				s.parameters = append(s.parameters, parameter{token.Name(), position, operator(seen-1) || operator(seen+1)})
				tokens[i].Text = numbered(" $", len(s.parameters))
			}
			position += utf8.RuneCountInString(tokens[i].Text)
			if token.Kind != sqltext.Space {
				seen++
			}
		}
		s.sql = sqltext.Join(tokens)
		statements = append(statements, s)
	}
	return statements, nil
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
		r, err := tx.bindUser(s, args, forms)
		if err != nil {
			return nil, err
		}
		if err := tx.watch.beforeRun(); err != nil {
			return nil, err
		}
		notes, err := tx.noteRules(s.inserts...)
		if err != nil {
			return nil, err
		}
		tx.queued = append(tx.queued, notes...)
		var receiver engine.Each
		if i == len(statements)-1 {
			receiver = each
		}
		err = tx.limited(func() (err error) {
			columns, err = tx.query(r, pgvalue.Forms(forms).Decode, receiver)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (tx *transaction) bindUser(s userStatement, args map[string]any, forms pgvalue.Forms) (r request, err error) {
	values := make([]any, len(s.parameters))
	for i, p := range s.parameters {
		arg, ok := args[p.name]
		if !ok {
			return r, fmt.Errorf("the SQL uses :%s, which has no value here", p.name)
		}
		values[i], err = plain(arg)
		if err != nil {
			return r, err
		}
	}
	key := fmt.Sprint(s.sql, mapped(values, naturalOID), mapped(values, apparentOID))
	oids, known := tx.bindings[key]
	if !known && len(values) > 0 {
		oids, _, err = tx.infer(s, values)
		if err != nil {
			return r, err
		}
		tx.bindings[key] = oids
	}
	r = request{sql: s.sql, textual: true, once: true}
	for i, v := range values {
		v, err = forms.Argument(oids[i], v)
		if err != nil {
			return r, err
		}
		if v == nil {
			r.add(oids[i], nil)
		} else {
			r.add(oids[i], append([]byte{}, pgvalue.Format(v)...))
		}
	}
	return r, nil
}

// apparentOID is the type that v would have if it were written into the SQL,
// with a number unquoted. It is 0 for NULL.
func apparentOID(v any) uint32 {
	s, ok := v.(string)
	if v == nil {
		return 0
	}
	if !ok {
		return naturalOID(v)
	}
	if _, err := strconv.ParseInt(s, 10, 64); err == nil {
		return pgtype.Int8OID
	}
	if _, ok := value.Numeric.Convert(v).(string); !ok {
		return pgtype.NumericOID
	}
	return pgtype.TextOID
}

func (tx *transaction) tryPrepare(sql string, oids binding) (described *pgconn.StatementDescription, err error) {
	err = tx.aside(func() (err error) {
		described, err = tx.prepare("", sql, oids)
		return err
	})
	return described, err
}

// infer lets the server choose the parameters' types. A value's own type counts
// where the server cannot tell, and where its choice would treat a number as
// text or as a narrower number.
func (tx *transaction) infer(s userStatement, values []any) (binding, *pgconn.StatementDescription, error) {
	oids := make(binding, len(values))
	described, err := tx.tryPrepare(s.sql, oids)
	for first := err; err != nil; described, err = tx.tryPrepare(s.sql, oids) {
		i := s.blamed(err, oids)
		if i < 0 {
			return nil, nil, first
		}
		oids[i] = apparentOID(values[i])
		if oids[i] == 0 {
			oids[i] = pgtype.TextOID
			if code(err) != undetermined {
				oids[i] = pgtype.NumericOID
			}
		}
	}
	var better []int
	for i, inferred := range described.ParamOIDs {
		narrow := inferred == pgtype.Int2OID || inferred == pgtype.Int4OID || inferred == pgtype.Int8OID
		switch apparent := apparentOID(values[i]); {
		case apparent == 0 || apparent == pgtype.TextOID || apparent == inferred:
		case inferred == pgtype.TextOID && naturalOID(values[i]) != pgtype.TextOID, narrow && (s.query || s.parameters[i].operand):
			better = append(better, i)
		}
	}
	// Two operands may have to change together.
	for _, tried := range append([][]int{better}, slices.Collect(slices.Chunk(better, 1))...) {
		retyped := slices.Clone(oids)
		for _, i := range tried {
			retyped[i] = apparentOID(values[i])
		}
		if slices.Equal(retyped, oids) {
			continue
		}
		if again, err := tx.tryPrepare(s.sql, retyped); err == nil {
			oids, described = retyped, again
		}
	}
	return described.ParamOIDs, described, nil
}

var namedParameter = regexp.MustCompile(`\$(\d+)`)

// blamed returns the untyped parameter that an error may be about, or -1.
func (s userStatement) blamed(err error, oids binding) int {
	verdict, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !slices.Contains([]string{undetermined, "42725", "42804", "42883"}, verdict.Code) {
		return -1
	}
	nearest, distance := -1, 0
	named := namedParameter.FindString(verdict.Message)
	for i, p := range s.parameters {
		away := max(p.position-int(verdict.Position), int(verdict.Position)-p.position)
		if named == numbered("$", i+1) {
			away = -1
		}
		if oids[i] == 0 && (nearest < 0 || away < distance) {
			nearest, distance = i, away
		}
	}
	return nearest
}
