package pgvalue

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/value"
)

var families = map[Kind]form.Family{
	Boolean: form.Boolean, UUID: form.UUID, Date: form.Date, Time: form.Time, Timestamp: form.Timestamp,
	Instant: form.Instant, JSON: form.JSON, JSONB: form.JSONB,
}

// FormType returns what decides the type's forms at nodes.
func (t *Type) FormType() form.Type {
	return form.Type{Family: t.family(), Base: t.Base, Modifiers: t.Modifiers}
}

func (t *Type) family() form.Family {
	switch {
	case t.Kind == Numeric && len(t.Modifiers) == 2:
		return form.Decimal
	case t.Kind == Numeric:
		return form.Unscaled
	case t.Base == "interval":
		return form.Interval
	case t.Kind != Array:
		return families[t.Kind]
	}
	switch t.Element.Kind {
	case Integer, Real, Double, Numeric:
		return form.NumberArray
	case Boolean:
		return form.BooleanArray
	case JSON, JSONB: // as JSON, an array of arrays could not be told from one of two dimensions
		return ""
	}
	return form.TextArray
}

// CanonicalIn is Canonical for a value that may be in the form f, which nodes use for the column.
func (t *Type) CanonicalIn(f form.Form, v any, server Server) (any, error) {
	if v == nil || f.Family == "" {
		return t.Canonical(v, server)
	}
	read, err := f.ToHub(v)
	if err != nil {
		return nil, t.refuse(err)
	}
	_, isCount := v.(int64)
	if isCount && f.Family == form.Interval && t.Declared == t.Base && read != v {
		return read, nil // it is as the server writes it, and asking would cost a round trip
	}
	canonical, err := t.Canonical(read, server)
	return f.Canonical(canonical), err
}

func (t *Type) refuse(why error) error {
	return &engine.Refusal{Cause: engine.BadValue, Detail: fmt.Sprintf("%s cannot hold the value: %s", t.Declared, why)}
}

// Forms gives values their forms by their types, where no column says which.
type Forms []form.Form

var interval = Builtin("interval")

// of returns the type with that OID, as far as this package can check its values, and its form.
func (forms Forms) of(oid uint32) (*Type, form.Form) {
	t := byOID[oid]
	if oid == pgtype.IntervalOID {
		t = interval
	} else if t == nil {
		t = byOID[pgtype.TextOID] // the server checks the rest
	}
	if at := slices.IndexFunc(forms, func(f form.Form) bool { return f.Family == t.family() }); at >= 0 {
		return t, forms[at]
	}
	return t, form.Form{}
}

// Argument returns the canonical value for a parameter of the type with that OID.
func (forms Forms) Argument(oid uint32, v any) (any, error) {
	t, f := forms.of(oid)
	return t.CanonicalIn(f, v, nil)
}

// Decode is the function Decode, and then gives the value its form if it fits that.
func (forms Forms) Decode(oid uint32, text []byte) (any, error) {
	v, err := Decode(oid, text)
	if len(forms) == 0 || err != nil {
		return v, err
	}
	_, f := forms.of(oid)
	if spelled, fits := f.ToNode(v, value.None); fits {
		return spelled, nil
	}
	return v, nil
}
