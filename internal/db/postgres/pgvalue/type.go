// Package pgvalue converts between PostgreSQL's values and those of nodes. It
// needs no connection. docs/postgresql.md gives the mapping.
//
// Start at Type in this file. canonical.go checks a node's value against a type, with a file
// for each family that is hard to read; wire.go reads and writes what the server exchanges.
package pgvalue

import (
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Kind is a family of types that convert alike.
type Kind int

// The kinds of type. Opaque values travel as the text that the server writes,
// and only the server can check them. Unsupported is for pseudo-types, such as
// record, which no table can hold.
const (
	Unsupported Kind = iota
	Integer
	Boolean
	Real
	Double
	Numeric
	Text
	Padded
	Caseless
	Bytes
	UUID
	Date
	Time
	Timestamp
	Instant
	JSON
	JSONB
	Enum
	Array
	Opaque
)

// Type is a type of PostgreSQL's. That of a domain is the type beneath it.
type Type struct {
	Kind Kind
	// Base names the type without its modifiers, so that a cast to it cuts nothing.
	Base string
	// Declared names the type with its modifiers.
	Declared string
	// Modifiers holds the length, or the precision and the scale.
	Modifiers []int
	// Element is the type of an Array's elements.
	Element *Type
	// Labels are those of an Enum, in order.
	Labels []string
	// Composite is set for a row type, of which IS NULL asks about the fields.
	Composite bool
	// Unordered is set where the server has no = and < that tell values apart.
	Unordered bool
	// Form is set where the type stands for one column, in the translation of its SQL.
	Form form.Form

	oid uint32
	// lowest and highest are the limits of an Integer.
	lowest, highest int64
}

// builtins has the types that need no look-up in the catalog, by the names that format_type gives them.
var builtins = map[string]Type{
	"smallint":                    {Kind: Integer, oid: pgtype.Int2OID, lowest: math.MinInt16, highest: math.MaxInt16},
	"integer":                     {Kind: Integer, oid: pgtype.Int4OID, lowest: math.MinInt32, highest: math.MaxInt32},
	"bigint":                      {Kind: Integer, oid: pgtype.Int8OID, lowest: math.MinInt64, highest: math.MaxInt64},
	"oid":                         {Kind: Integer, oid: pgtype.OIDOID, highest: math.MaxUint32},
	"boolean":                     {Kind: Boolean, oid: pgtype.BoolOID},
	"real":                        {Kind: Real, oid: pgtype.Float4OID},
	"double precision":            {Kind: Double, oid: pgtype.Float8OID},
	"numeric":                     {Kind: Numeric, oid: pgtype.NumericOID},
	"text":                        {Kind: Text, oid: pgtype.TextOID},
	"character varying":           {Kind: Text, oid: pgtype.VarcharOID},
	"character":                   {Kind: Padded, Base: "bpchar"},
	"bpchar":                      {Kind: Padded, oid: pgtype.BPCharOID},
	"bytea":                       {Kind: Bytes, oid: pgtype.ByteaOID},
	"uuid":                        {Kind: UUID, oid: pgtype.UUIDOID},
	"date":                        {Kind: Date, oid: pgtype.DateOID},
	"time without time zone":      {Kind: Time, oid: pgtype.TimeOID},
	"timestamp without time zone": {Kind: Timestamp, oid: pgtype.TimestampOID},
	"timestamp with time zone":    {Kind: Instant, oid: pgtype.TimestamptzOID},
	"json":                        {Kind: JSON, oid: pgtype.JSONOID, Unordered: true},
	"jsonb":                       {Kind: JSONB, oid: pgtype.JSONBOID},
	"bit":                         {Kind: Opaque, Base: "bit varying"},
	"bit varying":                 {Kind: Opaque},
	"time with time zone":         {Kind: Opaque},
	"interval":                    {Kind: Opaque},
	"inet":                        {Kind: Opaque},
	"cidr":                        {Kind: Opaque},
	"macaddr":                     {Kind: Opaque},
	"macaddr8":                    {Kind: Opaque},
	"tsvector":                    {Kind: Opaque},
	"tsquery":                     {Kind: Opaque},
	"xml":                         {Kind: Opaque, Unordered: true},
	"int4range":                   {Kind: Opaque},
	"int8range":                   {Kind: Opaque},
	"numrange":                    {Kind: Opaque},
	"daterange":                   {Kind: Opaque},
	"tsrange":                     {Kind: Opaque},
	"tstzrange":                   {Kind: Opaque},
}

// Builtin returns the type that format_type spells so, or nil if only the catalog
// can describe it. Arrays are made by ArrayOf.
func Builtin(declared string) *Type {
	name, rest, _ := strings.Cut(declared, "(")
	modifiers, rest, _ := strings.Cut(rest, ")")
	name += rest
	if strings.HasPrefix(name, "interval ") {
		name = "interval"
	}
	t, ok := builtins[name]
	if !ok {
		return nil
	}
	t.Declared = declared
	if t.Base == "" {
		t.Base = name
	}
	for modifier := range strings.SplitSeq(modifiers, ",") {
		if n, err := strconv.Atoi(modifier); err == nil {
			t.Modifiers = append(t.Modifiers, n)
		}
	}
	return &t
}

// byOID has the builtins whose values this package checks by itself.
var byOID = func() map[uint32]*Type {
	types := map[uint32]*Type{}
	for name, t := range builtins {
		if t.oid != 0 {
			types[t.oid] = Builtin(name)
		}
	}
	return types
}()

// ArrayOf returns the type of arrays of element. The element was declared under
// the given name, which differs from its own for a domain.
func ArrayOf(element *Type, name string) *Type {
	t := &Type{Kind: Array, Base: element.Base + "[]", Declared: name + "[]", Element: element}
	t.Unordered = element.Unordered
	if name != element.Declared {
		t.Base = t.Declared // no operator takes an array of a domain with one of its base
	}
	switch {
	case element.Kind == Unsupported:
		t.Kind = Unsupported
	case element.Kind == Array, element.Kind == Opaque && Builtin(element.Declared) == nil:
		t.Kind = Opaque // its elements may have another delimiter, as boxes do
	}
	return t
}

// Describe says in c how nodes hold values of the type.
func (t *Type) Describe(c *schema.Column) {
	c.Type, c.Affinity = "TEXT", value.Text
	switch t.Kind {
	case Integer:
		c.Type, c.Affinity = "INTEGER", value.Integer
		if t.highest < math.MaxInt64 {
			c.MaxInteger = t.highest
		}
	case Boolean:
		c.Type, c.Affinity = "BOOLEAN", value.Numeric
	case Real, Double:
		c.Type, c.Affinity = "REAL", value.Real
	case Bytes:
		c.Type, c.Affinity = "BLOB", value.None
	case Numeric:
		c.Decimal = true
	case Caseless:
		c.Collation = "NOCASE"
	case Unsupported:
		c.Unusable = "no table can hold its type, " + c.Native + ": cast it to text"
	}
}
