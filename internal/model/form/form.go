// Package form spells the values of a PostgreSQL hub as an application expects them in
// SQLite. The hub keeps to its own spelling, and converts only what it sends to nodes and
// takes from them. docs/postgresql.md lists the forms. Start at Form.ToNode and Form.ToHub.
package form

import (
	"encoding/hex"

	"github.com/google/uuid"

	"github.com/satchel/satchel/internal/model/value"
)

// Family is a group of the hub's types that have the same forms.
type Family string

// The families. Decimal is a numeric with a scale, and Unscaled one without. Instant is
// a timestamp with a time zone.
const (
	Decimal      Family = "decimal"
	Unscaled     Family = "unscaled"
	Boolean      Family = "boolean"
	UUID         Family = "uuid"
	Date         Family = "date"
	Time         Family = "time"
	Timestamp    Family = "timestamp"
	Instant      Family = "instant"
	Interval     Family = "interval"
	JSON         Family = "json"
	JSONB        Family = "jsonb"
	TextArray    Family = "text array"
	NumberArray  Family = "number array"
	BooleanArray Family = "boolean array"
)

// Numeric reports whether the family is that of a numeric.
func (f Family) Numeric() bool { return f == Decimal || f == Unscaled }

// Name is a form as the rules call it.
type Name string

// The names of forms.
const (
	Text         Name = "text"
	Number       Name = "number"
	Rounded      Name = "rounded"
	Integer      Name = "integer"
	Letter       Name = "letter"
	Hex          Name = "hex"
	Blob         Name = "blob"
	Padded       Name = "padded"
	Dated        Name = "dated"
	ISO          Name = "iso"
	Milliseconds Name = "milliseconds"
	Microseconds Name = "microseconds"
	Compact      Name = "compact"
	ASCII        Name = "ascii"
	HTMLSafe     Name = "html-safe"
	JSONArray    Name = "json"
)

// IsNumber reports whether nodes hold a number where the hub's spelling is text.
func (n Name) IsNumber() bool {
	return n == Number || n == Rounded || n == Milliseconds || n == Microseconds
}

// Form is how nodes hold the values of one column. The zero Form leaves them as the hub
// spells them. Plans and nodes store it.
//
// A family has only one unit for numbers, so a value shows by itself which form it is in.
// Work that was written before a change of form therefore needs no mark.
type Form struct {
	Family Family `json:"Family"`
	Name   Name   `json:"Name"`
	// Scale is the number of decimal places of a Decimal.
	Scale int `json:"Scale,omitempty"`
	// EverNumber is set if this or an earlier form of the column IsNumber.
	EverNumber bool `json:"Counted,omitempty"`
	// Identifies is set for a column of a key, a foreign key or a unique index, in which
	// different values must stay different, and equal ones be spelled alike.
	Identifies bool `json:"Identifies,omitempty"`
}

// Plain reports whether nodes hold the values just as the hub spells them.
func (f Form) Plain() bool {
	return f.Family == "" || (f.Name == Text || f.Name == Integer) && !f.HasSeveralSpellings()
}

// JoinsWith reports whether equal values of two columns are equal at nodes too.
func (f Form) JoinsWith(other Form) bool {
	plain := func(f Form) bool { return f.Plain() || f.Name == Text }
	number := func(f Form) bool { return f.Family.Numeric() && f.Name.IsNumber() }
	return f.Name == other.Name || plain(f) && plain(other) || number(f) && number(other)
}

// ToNode returns a value as a node's column of that affinity holds it. The value may be in
// the hub's spelling, or in any form of the family. If the form cannot express it, the
// result is the nearest number or the value as it was, and fits is false.
func (f Form) ToNode(v any, affinity value.Affinity) (spelled any, fits bool) {
	if v == nil || f.Family == "" {
		return v, true
	}
	spelled, fits = f.spell(v)
	stored := affinity.Convert(spelled)
	text, wasText := spelled.(string)
	if _, isText := stored.(string); wasText && !isText { // as a JSON document that is one number
		fits = fits && fitsDouble(text)
	}
	return stored, fits || f.Name == Text && affinity == value.Text
}

// spell returns a value in this form, and whether the form expresses it exactly.
func (f Form) spell(v any) (spelled any, fits bool) {
	switch f.Family {
	case Decimal, Unscaled:
		return f.spellNumeric(v)
	case Boolean:
		return f.spellBoolean(v), true
	case UUID:
		return f.spellUUID(v), true
	case Date, Time, Timestamp, Instant:
		return f.spellTime(v)
	case Interval:
		return f.spellInterval(v)
	case JSONB:
		return f.spellJSON(v), true
	case TextArray, NumberArray, BooleanArray:
		return f.spellArray(v)
	}
	return v, true
}

// ToHub returns a node's value in a spelling that the hub's type reads, or an error that
// says why it cannot be trusted. What it does not recognise is left for that type to judge.
func (f Form) ToHub(v any) (any, error) {
	switch f.Family {
	case Decimal, Unscaled:
		return f.readNumeric(v)
	case Date, Time, Timestamp, Instant:
		return f.readTime(v), nil
	case Interval:
		return f.readInterval(v), nil
	}
	return v, nil
}

// Approximates reports whether held, the hub's value, fits no number of SQLite's, and seen, a node's value, is
// the nearest number to it.
func (f Form) Approximates(seen, held any) bool {
	_, isText := seen.(string)
	if !f.EverNumber || f.Identifies || isText && f.Name == Text {
		return false
	}
	switch {
	case f.Family.Numeric():
		f.Name = Number
	case f.Family == Interval:
		f.Name = Microseconds
	default:
		return false
	}
	nearest, fits := f.ToNode(held, value.Numeric)
	sent, _ := f.ToNode(seen, value.Numeric)
	return !fits && value.Same(nearest, sent)
}

// HasSeveralSpellings reports whether the hub has several spellings for what is one value at nodes, as
// 1.0 and 1.00, or 36 hours and a day and a half. Canonical then chooses one.
func (f Form) HasSeveralSpellings() bool {
	return f.Family == Unscaled && (f.Name != Text || f.Identifies) || f.Name == Microseconds
}

// Canonical returns one spelling for all the hub's values that nodes cannot tell apart.
func (f Form) Canonical(v any) any {
	text, isText := v.(string)
	switch {
	case !isText || !f.HasSeveralSpellings():
		return v
	case f.Family == Unscaled:
		return trimZeros(text)
	}
	if length, exact, ok := parseInterval(text); ok && exact {
		return intervalText(length)
	}
	return v
}

// asNumber returns the number that a value stands for, if the column has ever held numbers. It accepts text too,
// since an operator's correction gives a number as text.
func (f Form) asNumber(v any) (number any, ok bool) {
	if f.Name.IsNumber() {
		v = value.Numeric.Convert(v)
	}
	switch v.(type) {
	case int64, float64:
		return v, f.EverNumber
	}
	return nil, false
}

func (f Form) spellBoolean(v any) any {
	truth := v == int64(1) || v == "t"
	switch {
	case !truth && v != int64(0) && v != "f":
		return v
	case f.Name == Letter && truth:
		return "t"
	case f.Name == Letter:
		return "f"
	case truth:
		return int64(1)
	}
	return int64(0)
}

func (f Form) spellUUID(v any) any {
	var id uuid.UUID
	var err error
	switch v := v.(type) {
	case string:
		id, err = uuid.Parse(v)
	case []byte:
		id, err = uuid.FromBytes(v)
	default:
		return v
	}
	switch {
	case err != nil:
		return v
	case f.Name == Hex:
		return hex.EncodeToString(id[:])
	case f.Name == Blob:
		return id[:]
	}
	return id.String()
}
