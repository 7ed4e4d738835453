package pgvalue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/satchel/satchel/internal/model/value"
)

// Server has the server read text as a value of an Opaque type, and returns
// what it writes for it. A nil Server leaves such text as it is.
type Server func(t *Type, text string) (string, error)

// reason is why a type cannot hold a value.
type reason string

func (r reason) Error() string { return string(r) }

const (
	errWrongType reason = "it is not of that type"
	errRange     reason = "it is out of range"
	errRounded   reason = "it would be rounded"
	errLong      reason = "it is too long"
	errText      reason = "it has a NUL, or is not UTF-8"
	errUnit      reason = "a bare number does not say its unit; " +
		"if it is microseconds, set `types: {interval: microseconds}`"
)

// with adds the limit that the value broke.
func (r reason) with(format string, args ...any) reason {
	return r + reason(": "+fmt.Sprintf(format, args...))
}

// Canonical returns v as it reads back from a column of the type, or a
// *engine.Refusal if the column cannot hold it exactly.
func (t *Type) Canonical(v any, server Server) (any, error) {
	if v == nil {
		return nil, nil
	}
	canonical, err := t.convert(v, server)
	if err == nil {
		return canonical, nil
	}
	if why, ok := errors.AsType[reason](err); ok {
		return nil, t.refuse(why)
	}
	return nil, err
}

// convert is Canonical for a value that is not NULL, with a reason in place of a Refusal.
func (t *Type) convert(v any, server Server) (any, error) {
	switch t.Kind {
	case Integer:
		return t.convertInteger(v)
	case Boolean:
		return convertBoolean(v)
	case Real, Double:
		return t.convertFloat(v)
	case Bytes:
		if text, ok := v.(string); ok {
			return []byte(text), nil
		}
		if _, ok := v.([]byte); !ok {
			return nil, errWrongType
		}
		return v, nil
	case UUID:
		if raw, ok := v.([]byte); ok && len(raw) == len(uuid.UUID{}) {
			return uuid.UUID(raw).String(), nil
		}
	case Numeric:
		if f, ok := v.(float64); ok {
			v = strconv.FormatFloat(f, 'g', -1, 64)
		}
	}
	v = value.Text.Convert(v)
	text, ok := v.(string)
	if !ok {
		return nil, errWrongType
	}
	if !Storable(text) {
		return nil, errText
	}
	canonical, err := t.convertText(text, server)
	if canonical == text {
		return v, err // saves an allocation
	}
	return canonical, err
}

// Storable reports whether PostgreSQL's text can hold s.
func Storable(s string) bool { return utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 }

var (
	// timedType matches the Opaque types that hold times, which the server rounds in silence.
	timedType      = regexp.MustCompile(`^(interval|time with time zone|ts(tz)?(multi)?range)(\[])?$`)
	subMicrosecond = regexp.MustCompile(`\.\d{6}0*[1-9]`)
)

// convertText returns the canonical text for a type that nodes hold as text.
func (t *Type) convertText(text string, server Server) (string, error) {
	switch t.Kind {
	case Padded:
		return t.checkLength(strings.TrimRight(text, " "))
	case Text, Caseless:
		return t.checkLength(text)
	case Numeric:
		return t.convertNumeric(text)
	case UUID:
		id, err := uuid.Parse(strings.TrimSpace(text))
		if err != nil {
			return "", errWrongType
		}
		return id.String(), nil
	case Date, Timestamp, Instant:
		return t.convertTimestamp(text)
	case Time:
		return t.convertTime(text)
	case JSON:
		return text, checkJSON(text)
	case JSONB:
		return canonicalJSONB(text)
	case Enum:
		if !slices.Contains(t.Labels, text) {
			return "", reason("it is not one of the labels")
		}
		return text, nil
	case Array:
		return t.convertArray(text, server)
	case Opaque:
		return t.convertOpaque(text, server)
	}
	return "", reason("the type is not supported")
}

// checkLength returns the text, unless it has more characters than the type allows.
func (t *Type) checkLength(text string) (string, error) {
	if len(t.Modifiers) == 0 || len(text) <= t.Modifiers[0] {
		return text, nil
	}
	if length := utf8.RuneCountInString(text); length > t.Modifiers[0] {
		return "", errLong.with("it has %d characters, and the limit is %d", length, t.Modifiers[0])
	}
	return text, nil
}

// convertOpaque refuses what the server would misread in silence, and leaves the rest to it.
func (t *Type) convertOpaque(text string, server Server) (string, error) {
	if t.Base == "interval" && isBareNumber(text) {
		return "", errUnit
	}
	if timedType.MatchString(t.Base) && subMicrosecond.MatchString(text) {
		return "", errRounded
	}
	if server == nil {
		return text, nil
	}
	return server(t, text)
}

// isBareNumber reports whether text is a number, and not 0, which is the same in any unit.
func isBareNumber(text string) bool {
	d, ok := parseDecimal(strings.TrimPrefix(strings.TrimSpace(text), "@"))
	return ok && d.digits != ""
}

func (t *Type) convertInteger(v any) (any, error) {
	switch x := v.(type) {
	case string: // through a decimal, since a float would round it
		text, err := (&Type{Modifiers: []int{19, 0}}).convertNumeric(x)
		if err != nil {
			return nil, err
		}
		v, err = strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, errRange
		}
	case float64:
		v = value.Integer.Convert(v)
		if x != math.Trunc(x) {
			return nil, errRounded
		}
	case []byte:
		return nil, errWrongType
	}
	if n, ok := v.(int64); !ok || n > t.highest || n < t.lowest {
		return nil, errRange.with("the limits are %d and %d", t.lowest, t.highest)
	}
	return v, nil
}

func convertBoolean(v any) (any, error) {
	if text, ok := v.(string); ok {
		switch value.Fold(strings.TrimSpace(text)) {
		case "t", "true", "y", "yes", "on":
			return int64(1), nil
		case "f", "false", "n", "no", "off":
			return int64(0), nil
		}
	}
	if n, ok := value.Integer.Convert(v).(int64); ok && (n == 0 || n == 1) {
		return n, nil
	}
	return nil, errWrongType
}

func (t *Type) convertFloat(v any) (any, error) {
	var f float64
	switch v := v.(type) {
	case float64:
		f = v
	case int64:
		f = float64(v)
		if f >= math.MaxInt64 || int64(f) != v {
			return nil, errRounded
		}
	case string:
		var err error
		f, err = strconv.ParseFloat(strings.TrimSpace(v), 64)
		if err != nil || strings.ContainsAny(v, "_xX") {
			return nil, errWrongType
		}
		if d, _ := parseDecimal(v); f == 0 && d.digits != "" {
			return nil, errRange
		}
	default:
		return nil, errWrongType
	}
	if t.Kind == Real && !math.IsNaN(f) {
		short := widen(float32(f))
		if short != f && float64(float32(f)) != f {
			return nil, errRounded
		}
		f = short
	}
	return nodeFloat(f), nil
}

// widen gives the double that prints as f does, so that a real 0.1 is 0.1 at nodes.
func widen(f float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64) // it reads all that it writes
	return wide
}

// nodeFloat returns a float as a node holds it. A REAL column of SQLite's keeps neither NaN nor -0.
func nodeFloat(f float64) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case f == 0:
		return 0.0
	}
	return f
}

// Compare orders two canonical values. It reports false where only the server
// knows their order, and then gives that of their text.
func (t *Type) Compare(a, b any) (order int, sure bool) {
	x, xIsText := a.(string)
	y, yIsText := b.(string)
	if !xIsText || !yIsText || x == y {
		return value.Kind{}.Compare(a, b), true
	}
	switch t.Kind {
	case Numeric:
		return compareNumeric(x, y), true
	case Date, Timestamp, Instant:
		return compareTimestamps(x, y), true
	case Enum:
		if i, j := slices.Index(t.Labels, x), slices.Index(t.Labels, y); i >= 0 && j >= 0 {
			return cmp.Compare(i, j), true
		}
		return strings.Compare(x, y), false
	case Caseless:
		return strings.Compare(strings.ToLower(x), strings.ToLower(y)), true
	case JSONB, Array, Opaque:
		return strings.Compare(x, y), t.Unordered
	}
	return strings.Compare(x, y), true
}
