// Package merge decides a column's value where a node and the hub both changed it.
//
// Start at [Values.Decide]. The rules Priority and SQL need more than the values, so package apply
// decides them, in its clash_decide.go.
package merge

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// The merge rules, as satchel.yaml names them.
const (
	Reject   = "reject"
	Hub      = "hub"
	Node     = "node"
	Max      = "max"
	Min      = "min"
	Add      = "add"
	Priority = "priority"
	SQL      = "sql"
)

// Words lists the rules that satchel.yaml gives as one word: all but SQL.
var Words = []string{Reject, Hub, Node, Max, Min, Priority, Add}

var (
	// ErrUndecided says that the rule leaves the conflict to a person.
	ErrUndecided = errors.New("both sides changed it")
	errNotNumber = errors.New("a difference cannot be added to or from a value that is not a number")
	errOverflow  = errors.New("adding the difference overflows")
)

// Values are the three values that a merge starts from.
type Values struct {
	// Base is what the node saw, Hub what the hub has, and Incoming what the
	// node wrote.
	Base, Hub, Incoming any
}

// Conflicts reports whether the rule has something to decide. If not, the column
// takes the incoming value.
func (v Values) Conflicts(rule string) bool {
	return !value.Same(v.Hub, v.Base) && (rule == Add || !value.Same(v.Hub, v.Incoming))
}

// Commutes reports whether changes under the rule give the same value in any order. Such a change
// depends on no earlier one, and a node applies the rule too when it redoes its pending work.
func Commutes(rule string) bool { return rule == Add || rule == Max || rule == Min }

// Decide resolves a conflict by one of the rules that need only the values. compare
// orders them in the column's type.
func (v Values) Decide(rule string, compare func(a, b any) int) (any, error) {
	switch rule {
	case Hub:
		return v.Hub, nil
	case Node:
		return v.Incoming, nil
	case Max, Min:
		// As in SQL's aggregates, NULL loses either way.
		higher, lower := v.Incoming, v.Hub
		if rule == Min {
			higher, lower = lower, higher
		}
		if v.Hub == nil || v.Incoming != nil && compare(higher, lower) > 0 {
			return v.Incoming, nil
		}
		return v.Hub, nil
	case Add:
		return v.add()
	}
	return nil, ErrUndecided
}

// Amount returns a number exactly, as it is written in decimal, or nil for any other value.
func Amount(v any) *big.Rat {
	digits := digitsOf(v)
	if strings.Trim(digits, "0123456789.-") != "" {
		return nil
	}
	amount, _ := new(big.Rat).SetString(digits)
	return amount
}

func digitsOf(v any) string {
	switch v := v.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case string:
		return v
	}
	return ""
}

// add adds the node's difference to the hub's value. It works in decimal, so that 0.1 added to 0.2 is 0.3. The
// sum is text if any part is, which is how exact numbers travel, and else a float if any part is.
func (v Values) add() (any, error) {
	hub, incoming, base := Amount(v.Hub), Amount(v.Incoming), Amount(v.Base)
	if hub == nil || incoming == nil || base == nil {
		return nil, errNotNumber
	}
	difference := new(big.Rat).Sub(incoming, base)
	sum := hub.Add(hub, difference)

	var text, float bool
	scale := 0
	for _, part := range []any{v.Hub, v.Incoming, v.Base} {
		switch part.(type) {
		case float64:
			float = true
		case string:
			text = true
		}
		_, fraction, _ := strings.Cut(digitsOf(part), ".")
		scale = max(scale, len(fraction))
	}
	switch {
	case text:
		return sum.FloatString(scale), nil
	case float:
		if f, _ := sum.Float64(); !math.IsInf(f, 0) {
			return f, nil
		}
	case sum.Num().IsInt64():
		return sum.Num().Int64(), nil
	}
	return nil, errOverflow
}
