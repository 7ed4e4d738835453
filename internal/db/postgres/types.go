package postgres

import (
	"encoding/json"
	"strings"

	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// affinityTypes has the type for a column that has no Native one.
var affinityTypes = map[value.Affinity]string{
	value.None:    "bytea",
	value.Text:    "text",
	value.Numeric: "numeric",
	value.Integer: "bigint",
	value.Real:    "double precision",
}

// nativeType returns the column's type in SQL.
func nativeType(c *schema.Column) string {
	if c.Native == "" {
		return affinityTypes[c.Affinity]
	}
	return c.Native
}

// queryFunc returns the rows of a query, from within a transaction or outside any.
type queryFunc func(sql string, args ...any) ([][]any, error)

// resolveType returns the type that format_type spells so. It uses query if the type is not known yet.
func (db *database) resolveType(name string, query queryFunc) (*pgvalue.Type, error) {
	if known, ok := db.types.Load(name); ok {
		return known.(*pgvalue.Type), nil
	}
	t, err := db.lookUpType(name, query)
	if err != nil {
		return nil, err
	}
	db.types.Store(name, t)
	return t, nil
}

func (db *database) lookUpType(name string, query queryFunc) (*pgvalue.Type, error) {
	if name, ok := strings.CutSuffix(name, "[]"); ok {
		element, err := db.resolveType(name, query)
		if err != nil {
			return nil, err
		}
		return pgvalue.ArrayOf(element, name), nil
	}
	if t := pgvalue.Builtin(name); t != nil {
		return t, nil
	}
	rows, err := query(typeSQL, name)
	if err != nil {
		return nil, err
	}
	var found catalogType
	for _, row := range rows {
		if err := json.Unmarshal([]byte(asText(row[0])), &found); err != nil {
			return nil, err
		}
	}
	return db.fromCatalog(name, found, query)
}

// fromCatalog returns the type with that name, of which the catalog says found.
func (db *database) fromCatalog(name string, found catalogType, query queryFunc) (*pgvalue.Type, error) {
	t := &pgvalue.Type{Kind: pgvalue.Opaque, Base: name, Declared: name}
	switch found.Class {
	case "d": // a domain
		return db.resolveType(found.BaseType, query)
	case "e": // an enum
		t.Kind = pgvalue.Enum
		t.Labels = found.Labels
	case "b": // a base type
		if found.Name == "citext" {
			t.Kind = pgvalue.Caseless
		} else {
			t.Unordered = !found.Ordered
		}
	case "c": // a composite type
		t.Composite = true
		for _, name := range found.Fields {
			field, err := db.resolveType(name, query)
			if err != nil {
				return nil, err
			}
			t.Unordered = t.Unordered || field.Unordered
		}
	case "r", "m": // a range or a multirange
	default:
		t.Kind = pgvalue.Unsupported
		t.Unordered = true
	}
	return t, nil
}

// catalogType is what typeSQL says of a type.
type catalogType struct {
	// Class is its typtype, and BaseType the type beneath a domain.
	Class, Name, BaseType string
	// Labels are those of an enum, and Fields the types of a composite's.
	Labels, Fields []string
	// Ordered is set where a B-tree can hold it, by operators on the search path.
	Ordered bool
}

const typeSQL = `SELECT json_build_object(
	'Class', typtype, 'Name', typname, 'BaseType', format_type(typbasetype, typtypmod),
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
	return tx.db.resolveType(nativeType(c), tx.session.rows)
}

// describeColumn says how nodes hold a column of the type that format_type spells so.
func (tx *transaction) describeColumn(name, declared string) (schema.Column, *pgvalue.Type, error) {
	c := schema.Column{Name: name, Native: declared}
	t, err := tx.typeOf(&c)
	if err != nil {
		return schema.Column{}, nil, err
	}
	t.Describe(&c)
	return c, t, nil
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
	types := make([]*pgvalue.Type, 0, len(columns))
	for _, c := range columns {
		found, err := tx.typeOf(&t.Columns[c])
		if err != nil {
			return nil, err
		}
		types = append(types, found)
	}
	return types, nil
}
