package correct

import (
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// contentKind is what a column holds, as far as that decides how typed text is read.
type contentKind int

const (
	anything contentKind = iota // it has no type
	texts
	integers
	numbers
	booleans
	blobs
	times
)

var (
	numberType = regexp.MustCompile(`^(numeric|decimal|number|money)\b`)
	timeType   = regexp.MustCompile(`^(date|datetime|time|timestamp)\b`)
	// isoTime matches the forms that SQLite's date functions read.
	isoTime = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)(?:[ T]|$))?` +
		`(([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)?)?$`)
	// commaNumber matches a number with a decimal comma, or with one between its thousands.
	commaNumber = regexp.MustCompile(`^\s*[+-]?\d[\d.' ]*,\d+(\.\d+)?\s*$`)
)

// contentKindOf goes by the declared type, since SQLite's affinity is the same for a date as for a decimal.
func contentKindOf(c *schema.Column) contentKind {
	switch declared := value.Fold(c.Type); {
	case strings.HasPrefix(declared, "bool"), c.Native == "boolean":
		return booleans
	case c.Decimal, c.Affinity == value.Real, numberType.MatchString(declared):
		return numbers
	case c.Affinity == value.Integer:
		return integers
	case c.Affinity != value.Text && (strings.Contains(declared, "blob") || declared == "bytea"):
		return blobs
	case c.Affinity == value.None:
		return anything
	case c.Native == "" && timeType.MatchString(declared): // a hub with types of its own checks the form itself
		return times
	}
	return texts
}

// convert returns an edit's value as the column takes it, or says why it cannot. replaced is
// of the type of the node's value, or nil.
func convert(e rejects.Edit, c *schema.Column, replaced any) (v any, err error) {
	v = e.Value.Value
	holds := contentKindOf(c)
	if text, isText := v.(string); isText && e.AsTyped {
		v, err = readTyped(text, holds, replaced)
		if err != nil {
			return nil, err
		}
	}
	text, isText := v.(string)
	if isText && (holds == integers || holds == numbers) {
		if _, err := readNumber(text); err != nil {
			return nil, err
		}
		if c.Decimal {
			return strings.TrimSpace(text), nil // a float would round it
		}
	}
	return c.Affinity.Convert(v), nil
}

// readTyped reads text for a column. Where the column's type leaves a choice, the type of the value replaced decides.
func readTyped(text string, holds contentKind, replaced any) (any, error) {
	_, wasText := replaced.(string)
	_, wasFloat := replaced.(float64)
	switch holds {
	case anything:
		return readUntyped(text, wasText), nil
	case blobs:
		if wasText && !isBlob(text) {
			return text, nil
		}
		return readBlob(text)
	case integers:
		number, _ := readNumber(text) // convert reports text that is no number
		_, isFloat := value.Integer.Convert(number).(float64)
		if isFloat && !wasFloat {
			return nil, fmt.Errorf("holds whole numbers of 64 bits, and %s is not one", value.Show(text))
		}
	case booleans:
		return readBoolean(text)
	case times:
		if !isNumber(text) && !isTime(text) {
			const forms = "2027-01-31 or 2027-01-31 14:30:00"
			return nil, fmt.Errorf("holds times, and %s is not one; write it as %s", value.Show(text), forms)
		}
	}
	return text, nil
}

// readUntyped reads text for a column without a type. A number counts only if it is spelled as Satchel would show it.
func readUntyped(text string, wasText bool) any {
	if blob, err := readBlob(text); err == nil {
		return blob
	}
	number, err := readNumber(text)
	if err != nil {
		return text
	}
	if wasText || value.Show(number) != strings.TrimSpace(text) {
		return text
	}
	return number
}

func isBlob(text string) bool {
	_, err := readBlob(text)
	return err == nil
}

func isNumber(text string) bool {
	_, err := readNumber(text)
	return err == nil
}

// isTime reports whether text is a day of the calendar, a time of day, or both.
func isTime(text string) bool {
	parts := isoTime.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return false
	}
	_, err := time.Parse(time.DateOnly, parts[1])
	return parts[1] == "" || err == nil
}

// readArgument reads text for an argument of a request, which has no type but that of the value replaced.
func readArgument(text string, replaced any) (any, error) {
	switch replaced.(type) {
	case int64, float64:
		if spelling.ConsistsOf(text, "0123456789+-.,' ") { // it is meant as a number
			return readNumber(text)
		}
		return value.Numeric.Convert(text), nil
	case []byte:
		return readBlob(text)
	}
	// SQLite's arithmetic would read it as far as the comma.
	if commaNumber.MatchString(text) && replaced != "" {
		const remedy = "write one as 1234.5, or if it is text, give it in quotes in `rejects edit`"
		return nil, fmt.Errorf("may be a number, and %s is not one; %s", value.Show(text), remedy)
	}
	return text, nil
}

// numericText stands for an argument's text that spells a number, as arguments from a command line do.
const numericText = "0"

// argumentTypeOnly is like typeOnly, but returns numericText for text that spells a number.
func argumentTypeOnly(v any) any {
	text, isText := v.(string)
	if isText && isNumber(text) {
		return numericText
	}
	return typeOnly(v)
}

func readNumber(text string) (any, error) {
	number := value.Numeric.Convert(text)
	_, isText := number.(string)
	if f, _ := number.(float64); isText || math.IsInf(f, 0) {
		return nil, fmt.Errorf("holds numbers, and %s is not one; write one as 1234.5", value.Show(text))
	}
	if _, whole := number.(int64); whole && strings.Contains(text, ".") {
		return value.Real.Convert(text), nil
	}
	return number, nil
}

func readBlob(text string) ([]byte, error) {
	digits, opened := strings.CutPrefix(value.Fold(strings.Join(strings.Fields(text), "")), "x'")
	digits, closed := strings.CutSuffix(digits, "'")
	blob, err := hex.DecodeString(digits)
	if !opened || !closed || err != nil {
		return nil, fmt.Errorf("holds bytes, and %s is not in hexadecimal; write them as x'00ff'", value.Show(text))
	}
	return blob, nil
}

func readBoolean(text string) (any, error) {
	switch value.Fold(strings.TrimSpace(text)) {
	case "1", "true", "t", "yes", "y", "on":
		return int64(1), nil
	case "0", "false", "f", "no", "n", "off":
		return int64(0), nil
	}
	return nil, fmt.Errorf("holds true or false, and %s is neither", value.Show(text))
}

// typeOnly returns a value of the same type that takes no memory.
func typeOnly(v any) any {
	switch v.(type) {
	case string:
		return ""
	case []byte:
		return []byte(nil)
	}
	return v
}
