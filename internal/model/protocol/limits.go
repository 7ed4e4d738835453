package protocol

import (
	"errors"
	"fmt"
)

// A few bytes of JSON can decode to a large struct, and compress to almost nothing. So
// what a node sends is measured before it is decoded.
const (
	// MaxResultText bounds a request's result as a message spells it, so that it fits in a file.
	MaxResultText = 32 << 20
	// MaxReportBytes bounds the body of a report. It has room for any result.
	MaxReportBytes = 2 * MaxResultText
	// MaxReportValues and MaxUpValues bound the values in a report, and in the control
	// part of a node's file.
	MaxReportValues = 1 << 20
	MaxUpValues     = 1 << 16
	// MaxArgs bounds the arguments of a request.
	MaxArgs = 2000
)

// ErrOverLimit marks a message that no node should write, and that is not decoded.
var ErrOverLimit = errors.New("it is past the hub's limits")

// checkLimits refuses a node's message that is too large to decode.
func checkLimits[T string | []byte](text T, message any) error {
	switch message.(type) {
	case *Up:
		return checkValues(text, "its control part", MaxUpValues)
	case *Report:
		if len(text) > MaxReportBytes {
			return fmt.Errorf("%w: a report has %d bytes, and may have %d", ErrOverLimit, len(text), MaxReportBytes)
		}
		return checkValues(text, "a report", MaxReportValues)
	}
	return nil
}

func checkValues[T string | []byte](text T, what string, limit int) error {
	if all, _ := countValues(text); all > limit {
		return fmt.Errorf("%w: %s has %d values, and may have %d", ErrOverLimit, what, all, limit)
	}
	return nil
}

// countValues counts the members and elements in JSON, at any depth and at the top. An
// empty object or array counts as if it had one. It allocates nothing.
func countValues[T string | []byte](text T) (all, top int) {
	depth := 0
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[' || c == ',':
			if c != ',' {
				depth++
			}
			all++
			if depth == 1 {
				top++
			}
		}
	}
	return all, top
}
