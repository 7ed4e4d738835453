package rejects

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
)

// ErrCorrection marks a correction that does not fit its reject.
var ErrCorrection = errors.New("the correction does not fit")

// Side is one of the two sides of a conflict.
type Side string

// The sides.
const (
	PreferHub  Side = "hub"
	PreferNode Side = "node"
)

// Correction is what an operator changes about a reject before it is tried again.
type Correction struct {
	Set  []Edit   `json:"set,omitempty"`
	Skip []Target `json:"skip,omitempty"`
	// Typed adds to Set and Skip. A reject's history records it as entries of those two.
	Typed Typed `json:"-"`
	// Prefer settles every conflict that no Set does.
	Prefer Side `json:"prefer,omitempty"`
	// Renumber gives colliding rows new keys.
	Renumber bool `json:"renumber,omitempty"`
	// Approve lets through what the node may not do, and what may be a repeat after
	// a restore or builds on one. It drops values for columns that are gone.
	Approve bool `json:"approve,omitempty"`
}

// Target picks changes of a reject: the one numbered Change, from 1, or else
// those of the row of Table with that Key. A Key is text, its parts joined by
// commas. The Table of a request is its name.
//
// To skip without a Key, the reject must change only one row of the table. An Edit without a Key
// goes to every row that the reject inserts or in which it writes the column. If there is no such row,
// the Edit goes to every row that the reject updates. With the Key "*" it goes to both sets of rows.
type Target struct {
	Change int     `json:"change,omitempty"`
	Table  string  `json:"table,omitempty"`
	Key    *string `json:"key,omitempty"`
}

// Edit puts another value in place of the node's, in a column of an insert or an
// update, or an argument of a request. The column's type converts it, and no merge rule changes it.
type Edit struct {
	Target
	Column string  `json:"column"`
	Value  Literal `json:"value"`
	// AsTyped is set if Value is text as a person typed it, which may spell a number, a blob or a boolean.
	AsTyped bool `json:"as_typed,omitempty"`
}

// Literal is a value, of one of the types of txfile.Value, that JSON keeps exactly.
type Literal struct {
	Value any
}

// MarshalJSON implements json.Marshaler.
func (l Literal) MarshalJSON() ([]byte, error) { return json.Marshal(value.JSON(l.Value)) }

// UnmarshalJSON implements json.Unmarshaler.
func (l *Literal) UnmarshalJSON(data []byte) (err error) {
	l.Value, err = value.FromJSON(data)
	return err
}

// String spells the value as SQL would, safely for a terminal, and cuts a long one.
func (l Literal) String() string { return value.Show(l.Value) }

// Empty reports whether the correction changes nothing.
func (c Correction) Empty() bool {
	return !c.Particular() && c.Prefer == "" && !c.Renumber && !c.Approve
}

// Particular reports whether the correction names changes of the reject.
func (c Correction) Particular() bool {
	return len(c.Set)+len(c.Skip)+len(c.Typed.Set)+len(c.Typed.Null)+len(c.Typed.Skip) > 0
}

// General returns the part of the correction that suits any reject.
func (c Correction) General() Correction {
	return Correction{Prefer: c.Prefer, Renumber: c.Renumber, Approve: c.Approve}
}

// KeyText writes a key as a Target has it.
func KeyText(key []any) string {
	parts := make([]string, len(key))
	for i, v := range key {
		switch v := v.(type) {
		case string:
			parts[i] = v
		case []byte:
			parts[i] = fmt.Sprintf("x'%x'", v)
		default:
			parts[i] = value.Show(v)
		}
	}
	return strings.Join(parts, ",")
}

// Flags returns the correction as the flags of `rejects retry`. The flags are for
// people to read: a value that is not short text is spelled as SQL would.
func (c Correction) Flags() (flags []string) {
	for _, e := range c.Set {
		text, isText := e.Value.Value.(string)
		if !isText || len(text) > spelling.MaxShown {
			text = e.Value.String()
		}
		if e.Value.Value == nil {
			flags = append(flags, "--null", e.String()+"."+e.Column)
		} else {
			flags = append(flags, "--set", e.String()+"."+e.Column+"="+text)
		}
	}
	for _, target := range c.Skip {
		flags = append(flags, "--skip", target.String())
	}
	if c.Prefer != "" {
		flags = append(flags, "--prefer", string(c.Prefer))
	}
	if c.Renumber {
		flags = append(flags, "--renumber")
	}
	if c.Approve {
		flags = append(flags, "--approve")
	}
	return flags
}
