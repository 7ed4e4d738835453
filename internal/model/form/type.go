package form

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Type is what decides which forms a column of the hub's can have.
type Type struct {
	// Family is empty for a type that has only one form.
	Family Family
	// Base is the type's name in SQL, without its modifiers. That of a domain is the one beneath it.
	Base string
	// Modifiers holds the length, or the precision and the scale.
	Modifiers []int
}

// formsByFamily has the forms of each family. The first is the default.
var formsByFamily = map[Family][]Name{
	Decimal:      {Number, Text, Rounded},
	Unscaled:     {Number, Text, Rounded},
	Boolean:      {Integer, Letter},
	UUID:         {Text, Hex, Blob},
	Date:         {Text, ISO, Milliseconds},
	Time:         {Text, Padded, Dated, ISO, Milliseconds},
	Timestamp:    {Text, Padded, ISO, Milliseconds},
	Instant:      {Text, Padded, ISO, Milliseconds},
	Interval:     {Text, Microseconds},
	JSON:         {Text},
	JSONB:        {Text, Compact, ASCII, HTMLSafe},
	TextArray:    {Text, JSONArray},
	NumberArray:  {Text, JSONArray},
	BooleanArray: {Text, JSONArray},
}

// Names returns the forms that the family can have. The first is its default.
func (f Family) Names() []Name { return formsByFamily[f] }

// Families has the families that each word under `types` stands for.
var Families = map[string][]Family{
	"numeric": {Decimal, Unscaled}, "decimal": {Decimal, Unscaled},
	"boolean": {Boolean}, "bool": {Boolean},
	"uuid": {UUID}, "date": {Date}, "interval": {Interval}, "json": {JSON}, "jsonb": {JSONB},
	"time": {Time}, "time without time zone": {Time},
	"timestamp": {Timestamp}, "timestamp without time zone": {Timestamp},
	"timestamptz": {Instant}, "timestamp with time zone": {Instant},
	"array": {TextArray, NumberArray, BooleanArray},
}

// Scalars lists the families whose values can be recognised without knowing their column.
var Scalars = []Family{Unscaled, Boolean, UUID, Date, Time, Timestamp, Instant, Interval, JSONB}

// Form returns the type's form of that name.
func (t Type) Form(name Name) Form {
	f := Form{Family: t.Family, Name: name, EverNumber: name.IsNumber()}
	if t.Family == Decimal {
		f.Scale = t.Modifiers[1]
	}
	return f
}

// Wide reports whether the type is a numeric with room for values that no number of SQLite's holds.
func (t Type) Wide() bool {
	if t.Family != Decimal {
		return t.Family == Unscaled
	}
	precision, scale := t.Modifiers[0], t.Modifiers[1]
	if scale <= 0 {
		return precision-scale > integerDigits
	}
	return precision > doubleDigits || scale > 200
}

// Framework is the value of `framework` in the rules. It may be empty.
type Framework string

// The frameworks.
const (
	Django Framework = "django"
	Rails  Framework = "rails"
	Prisma Framework = "prisma"
)

// frameworkForms has the forms in which each framework's SQLite backend differs from the defaults.
var frameworkForms = map[Framework]map[Family]Name{
	Django: {UUID: Hex, Time: Padded, Timestamp: Padded, Instant: Padded, Interval: Microseconds, JSONB: ASCII},
	Rails:  {Time: Dated, Timestamp: Padded, Instant: Padded, JSONB: HTMLSafe},
	Prisma: {Date: ISO, Time: ISO, Timestamp: ISO, Instant: ISO, JSONB: Compact},
}

// FormOf returns the form that the framework gives a family.
func (w Framework) FormOf(family Family) Name {
	return cmp.Or(frameworkForms[w][family], formsByFamily[family][0])
}

// declaredTypes maps the Base of a type in PostgreSQL to the type that each framework's migrations declare for the
// same column in SQLite. The framework's driver decodes values by the declared type.
var declaredTypes = map[Framework]map[string]string{
	Django: {
		"boolean": "bool", "bigint": "bigint", "numeric": "decimal", "character varying": "varchar(…)",
		"uuid": "char(32)", "inet": "char(39)", "date": "date", "time without time zone": "time", "interval": "bigint",
		"timestamp without time zone": "datetime", "timestamp with time zone": "datetime",
	},
	Rails: {
		"boolean": "boolean", "bigint": "bigint", "numeric": "decimal(…)", "character varying": "varchar(…)",
		"real": "float", "double precision": "float", "json": "json", "jsonb": "json",
		"date": "date", "time without time zone": "time(…)",
		"timestamp without time zone": "datetime(…)", "timestamp with time zone": "datetime(…)",
	},
	Prisma: {
		"bigint": "BIGINT", "numeric": "DECIMAL", "json": "JSONB", "jsonb": "JSONB",
		"date": "DATETIME", "time without time zone": "DATETIME",
		"timestamp without time zone": "DATETIME", "timestamp with time zone": "DATETIME",
	},
}

// DeclaredType returns the declared type at nodes of a column in the named form, or "" where
// that is the one which the hub's type has anyway.
func (w Framework) DeclaredType(t Type, name Name) string {
	if own := declaredTypes[w][t.Base]; own != "" && w.canRead(t.Family, name) {
		return withModifiers(own, t.Modifiers)
	}
	switch {
	case name == Milliseconds || name == Microseconds:
		return "BIGINT"
	case name.IsNumber() && t.Form(name).hasOnlyIntegers():
		return "NUMERIC"
	case name.IsNumber():
		return "REAL" // NUMERIC would store 25.00 as an integer, and divide it as one
	case name == Blob:
		return "BLOB"
	case name == Letter:
		return "TEXT"
	}
	return ""
}

// canRead reports whether the framework's own declared type can hold values in the named form.
func (w Framework) canRead(family Family, name Name) bool {
	alwaysFit := []Family{"", Date, Time, Timestamp, Instant, JSON, JSONB}
	return slices.Contains(alwaysFit, family) || name == w.FormOf(family) || name == Rounded
}

// withModifiers fills in the (…) of a declared type, or leaves it out.
func withModifiers(declared string, modifiers []int) string {
	name, takes := strings.CutSuffix(declared, "(…)")
	switch {
	case !takes || len(modifiers) == 0:
		return name
	case len(modifiers) == 1:
		return fmt.Sprintf("%s(%d)", name, modifiers[0])
	}
	return fmt.Sprintf("%s(%d,%d)", name, modifiers[0], modifiers[1])
}
