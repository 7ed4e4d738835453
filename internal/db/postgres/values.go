package postgres

import (
	"regexp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
)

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

// canonical is Canonical, without regard to the database's encoding.
func (db *database) canonical(c *schema.Column, v any) (any, error) {
	t, err := db.resolveType(nativeType(c), db.queryAlone)
	if err != nil {
		return nil, err
	}
	canonical, err := t.CanonicalIn(c.Form, v, db.spellAtServer)
	hasLabels := t.Kind == pgvalue.Enum || t.Kind == pgvalue.Array && t.Element.Kind == pgvalue.Enum
	if err == nil || !hasLabels {
		return canonical, err
	}
	db.types.Clear() // the label may be new
	t, err = db.resolveType(nativeType(c), db.queryAlone)
	if err != nil {
		return nil, err
	}
	return t.CanonicalIn(c.Form, v, db.spellAtServer)
}

// spellAtServer is the pgvalue.Server. It refuses a value that the type would change in silence.
func (db *database) spellAtServer(t *pgvalue.Type, spelling string) (string, error) {
	exact := "true"
	switch {
	case t.Kind == pgvalue.Opaque && t.Declared != t.Base && t.Element == nil:
		exact = "$1::" + t.Declared + "::text = $1::" + t.Base + "::text"
	case t.Base == "name":
		exact = "$1::name::text = $1"
	case t.Base == "money" && plainDecimal.MatchString(spelling):
		exact = "$1::money::numeric = $1::numeric"
	}
	rows, err := db.queryAlone("SELECT $1::"+t.Declared+", "+exact, spelling)
	if isBadInput(err) && !isRefusal(err) {
		err = &engine.Refusal{Cause: engine.BadValue, Detail: err.Error()}
	}
	if err != nil {
		return "", err
	}
	if !asBool(rows[0][1]) {
		detail := t.Declared + " cannot hold the value: it would be cut, padded or rounded"
		return "", &engine.Refusal{Cause: engine.BadValue, Detail: detail}
	}
	return asText(rows[0][0]), nil
}

var plainDecimal = regexp.MustCompile(`^-?\d*\.\d+$`)

func (db *database) Compare(c *schema.Column, a, b any) (int, error) {
	t, err := db.resolveType(nativeType(c), db.queryAlone)
	if err != nil {
		return 0, err
	}
	if order, sure := t.Compare(a, b); sure {
		return order, nil
	}
	query := "SELECT (a > b)::int - (a < b)::int FROM (SELECT $1::" + t.Base + " a, $2::" + t.Base + " b) pair"
	rows, err := db.queryAlone(query, a, b)
	if sqlState(err) == undefinedFunction { // the type has no order, so its text decides
		return c.Kind().Compare(a, b), nil
	}
	if err != nil {
		return 0, err
	}
	return int(asInt(rows[0][0])), nil
}
