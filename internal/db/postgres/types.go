package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

var affinityTypes = map[value.Affinity]string{
	value.None: "bytea", value.Text: "text", value.Numeric: "numeric", value.Integer: "bigint", value.Real: "double precision",
}

// native returns the column's type in SQL.
func native(c *schema.Column) string {
	if c.Native == "" {
		return affinityTypes[c.Affinity]
	}
	return c.Native
}

// ask runs a query outside any transaction.
func (db *database) ask(sql string, args ...any) (rows [][]any, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s, err := connect(ctx, db.asking, 0, func(s *session) (err error) {
		rows, err = s.rows(sql, args...)
		return err
	})
	if err == nil {
		s.close()
	}
	return rows, err
}

type asker func(sql string, args ...any) ([][]any, error)

// resolve returns the type that format_type spells so.
func (db *database) resolve(name string, ask asker) (*pgvalue.Type, error) {
	if known, ok := db.types.Load(name); ok {
		return known.(*pgvalue.Type), nil
	}
	t, err := db.lookUp(name, ask)
	if err == nil {
		db.types.Store(name, t)
	}
	return t, err
}

func (db *database) lookUp(name string, ask asker) (*pgvalue.Type, error) {
	if name, ok := strings.CutSuffix(name, "[]"); ok {
		element, err := db.resolve(name, ask)
		if err != nil {
			return nil, err
		}
		return pgvalue.ArrayOf(element, name), nil
	}
	if t := pgvalue.Builtin(name); t != nil {
		return t, nil
	}
	rows, err := ask(typeSQL, name)
	if err != nil {
		return nil, err
	}
	var found catalogType
	for _, row := range rows {
		if err := json.Unmarshal([]byte(text(row[0])), &found); err != nil {
			return nil, err
		}
	}
	t := &pgvalue.Type{Kind: pgvalue.Opaque, Base: name, Declared: name}
	switch found.Class {
	case "d":
		return db.resolve(found.Beneath, ask)
	case "e":
		t.Kind, t.Labels = pgvalue.Enum, found.Labels
	case "b":
		t.Unordered = !found.Ordered
		if found.Name == "citext" {
			t.Kind, t.Unordered = pgvalue.Caseless, false
		}
	case "c":
		t.Composite = true
		for _, name := range found.Fields {
			field, err := db.resolve(name, ask)
			if err != nil {
				return nil, err
			}
			t.Unordered = t.Unordered || field.Unordered
		}
	case "r", "m": // ranges and multiranges
	default:
		t.Kind, t.Unordered = pgvalue.Unsupported, true
	}
	return t, nil
}

// catalogType is what typeSQL says of a type.
type catalogType struct {
	// Class is its typtype, and Beneath the type of a domain.
	Class, Name, Beneath string
	// Labels are those of an enum, and Fields the types of a composite's.
	Labels, Fields []string
	// Ordered is set where a B-tree can hold it, by operators on the search path.
	Ordered bool
}

const typeSQL = `SELECT json_build_object(
	'Class', typtype, 'Name', typname, 'Beneath', format_type(typbasetype, typtypmod),
	'Labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
	'Fields', ARRAY(SELECT format_type(atttypid, atttypmod) FROM pg_attribute
		WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped),
	'Ordered', EXISTS (SELECT FROM pg_opclass JOIN pg_am ON pg_am.oid = opcmethod
		JOIN pg_amop ON amopfamily = opcfamily AND amoplefttype = t.oid AND amoprighttype = t.oid
		JOIN pg_operator ON pg_operator.oid = amopopr
		WHERE opcintype = t.oid AND opcdefault AND amname = 'btree' AND oprname = '='
			AND pg_operator_is_visible(amopopr))
) FROM pg_type t WHERE oid = $1::regtype`

func (tx *transaction) typeOf(c *schema.Column) (*pgvalue.Type, error) {
	return tx.db.resolve(native(c), tx.rows)
}

func (db *database) Canonical(c *schema.Column, v any) (any, error) {
	canonical, err := db.canonical(c, v)
	if err != nil {
		return nil, err
	}
	if err := db.checkEncoding(canonical); err != nil {
		return nil, err
	}
	return canonical, nil
}

func (db *database) canonical(c *schema.Column, v any) (any, error) {
	t, err := db.resolve(native(c), db.ask)
	if err != nil {
		return nil, err
	}
	canonical, err := t.CanonicalIn(c.Form, v, db.respell)
	if err == nil || t.Kind != pgvalue.Enum && (t.Kind != pgvalue.Array || t.Element.Kind != pgvalue.Enum) {
		return canonical, err
	}
	db.types.Clear() // the label may be new
	t, err = db.resolve(native(c), db.ask)
	if err != nil {
		return nil, err
	}
	return t.CanonicalIn(c.Form, v, db.respell)
}

// respell is the pgvalue.Server.
func (db *database) respell(t *pgvalue.Type, spelling string) (string, error) {
	exact := "true"
	switch {
	case t.Kind == pgvalue.Opaque && t.Declared != t.Base && t.Element == nil:
		exact = "$1::" + t.Declared + "::text = $1::" + t.Base + "::text"
	case t.Base == "name":
		exact = "$1::name::text = $1"
	case t.Base == "money" && plainDecimal.MatchString(spelling):
		exact = "$1::money::numeric = $1::numeric"
	}
	rows, err := db.ask("SELECT $1::"+t.Declared+", "+exact, spelling)
	if badInput(err) && !refused(err) {
		err = &engine.Refusal{Cause: engine.BadValue, Detail: err.Error()}
	}
	if err != nil {
		return "", err
	}
	if !flag(rows[0][1]) {
		detail := t.Declared + " cannot hold the value: it would be cut, padded or rounded"
		return "", &engine.Refusal{Cause: engine.BadValue, Detail: detail}
	}
	return text(rows[0][0]), nil
}

var plainDecimal = regexp.MustCompile(`^-?\d*\.\d+$`)

// badInput reports whether an error in reading a constant is that constant's fault. An
// extension's type may call a bad value a syntax error, an internal error or anything else.
func badInput(err error) bool {
	const insufficientResources, systemError = "53", "58"
	state := code(err)
	return refused(err) || state != "" && !errors.Is(err, engine.ErrTransient) &&
		!strings.HasPrefix(state, insufficientResources) && !strings.HasPrefix(state, systemError)
}

func (db *database) Compare(c *schema.Column, a, b any) (int, error) {
	t, err := db.resolve(native(c), db.ask)
	if err != nil {
		return 0, err
	}
	if order, sure := t.Compare(a, b); sure {
		return order, nil
	}
	rows, err := db.ask("SELECT (a > b)::int - (a < b)::int FROM (SELECT $1::"+t.Base+" a, $2::"+t.Base+" b) pair", a, b)
	if code(err) == undefinedFunction { // the type has no order, so its text decides
		return c.Kind().Compare(a, b), nil
	}
	if err != nil {
		return 0, err
	}
	return int(integer(rows[0][0])), nil
}

// describeColumn says how nodes hold a column of the type that format_type spells so.
func (tx *transaction) describeColumn(name, declared string) (schema.Column, *pgvalue.Type, error) {
	c := schema.Column{Name: name, Native: declared}
	t, err := tx.typeOf(&c)
	if err == nil {
		t.Describe(&c)
	}
	return c, t, err
}

// columnTypes returns the type of each of a table's columns. One with no name has
// been dropped, perhaps with its type, and passes for text.
func (tx *transaction) columnTypes(t *schema.Table) (types []*pgvalue.Type, err error) {
	types = make([]*pgvalue.Type, len(t.Columns))
	for i := range t.Columns {
		if t.Columns[i].Name == "" {
			types[i] = pgvalue.Builtin("text")
			continue
		}
		types[i], err = tx.typeOf(&t.Columns[i])
		if err != nil {
			return nil, err
		}
	}
	return types, nil
}

// typesOf returns the types of some of a table's columns.
func (tx *transaction) typesOf(t *schema.Table, columns []int) ([]*pgvalue.Type, error) {
	types := slices.Grow([]*pgvalue.Type(nil), len(columns))
	for _, c := range columns {
		found, err := tx.typeOf(&t.Columns[c])
		if err != nil {
			return nil, err
		}
		types = append(types, found)
	}
	return types, nil
}
