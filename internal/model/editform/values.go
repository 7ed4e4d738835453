package editform

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/model/value"
)

// formatValue writes a value on one line, such that readValue gives it back exactly.
// A long value is cut, and readValue refuses it.
func formatValue(v any) string {
	switch v := v.(type) {
	case string:
		if len(v) > spelling.MaxShown {
			break
		}
		if value.Printable(v) != v {
			return strconv.Quote(v)
		}
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case []byte:
		if len(v) <= spelling.MaxShown/2 {
			return fmt.Sprintf("x'%x'", v)
		}
	}
	return value.Show(v)
}

// isBlank reports whether the rest of a line holds at most a comment.
func isBlank(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || rest[0] == '#'
}

// cutName reads `NAME =` from the start of a line.
func cutName(line string) (name, rest string, err error) {
	if line[0] == '"' {
		name, rest, err = cutEscaped(line)
		if err != nil {
			return "", "", err
		}
	} else {
		end := max(strings.IndexAny(line, " \t="), 0)
		name, rest = line[:end], line[end:]
	}
	rest, found := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	if !found || line[0] == '=' {
		return "", "", errors.New("expected NAME = VALUE")
	}
	return name, strings.TrimLeft(rest, " \t"), nil
}

// readValue reads a value that ends its line.
func readValue(text string) (v any, err error) {
	var rest string
	switch {
	case strings.HasPrefix(text, `"`):
		v, rest, err = cutEscaped(text)
	case strings.HasPrefix(text, "'"):
		v, rest, err = cutQuoted(text)
	case strings.HasPrefix(text, "x'"), strings.HasPrefix(text, "X'"):
		v, rest, err = cutBlob(text)
	default:
		word, _, _ := strings.Cut(text, "#")
		return readWord(strings.TrimSpace(word))
	}
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(rest, "…"):
		return nil, errors.New("this value is shown cut; leave it as it was, or replace all of it")
	case !isBlank(rest):
		return nil, fmt.Errorf("%s follows the value; within '…', write a quote twice", value.Show(rest))
	}
	return v, nil
}

func readWord(word string) (any, error) {
	if strings.EqualFold(word, "NULL") {
		return nil, nil
	}
	n, err := strconv.ParseInt(word, 10, 64)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, strconv.ErrRange) && spelling.ConsistsOf(word, "+-0123456789") {
		return nil, fmt.Errorf("%s does not fit 64 bits", value.Show(word))
	}
	if f, isFloat := readFloat(word); isFloat {
		return f, nil
	}
	return nil, fmt.Errorf("%s is not NULL or a number; put text in straight quotes", value.Show(word))
}

// readFloat reads a decimal number, or what formatValue writes for a float.
// It refuses Go's other spellings.
func readFloat(word string) (float64, bool) {
	f, err := strconv.ParseFloat(word, 64)
	if err != nil {
		return 0, false
	}
	return f, spelling.ConsistsOf(word, "+-.0123456789eE") || word == value.Show(f)
}

// cutBlob reads x'00ff'.
func cutBlob(text string) (blob []byte, rest string, err error) {
	digits, rest, err := cutQuoted(text[1:])
	if err != nil {
		return nil, "", err
	}
	blob, err = hex.DecodeString(digits)
	if err != nil {
		return nil, "", errors.New("a blob takes pairs of hexadecimal digits")
	}
	return blob, rest, nil
}

// cutQuoted reads text as SQL quotes it.
func cutQuoted(text string) (content, rest string, err error) {
	for i := 1; i < len(text); i++ {
		if text[i] != '\'' {
			continue
		}
		i++
		if i == len(text) || text[i] != '\'' {
			return strings.ReplaceAll(text[1:i-1], "''", "'"), text[i:], nil
		}
	}
	return "", "", errors.New(`the closing ' is missing; for several lines, write "one\ntwo"`)
}

var errEscape = errors.New(`the closing " is missing, or an escape is unknown; ` +
	`they are \n, \t, \", \\, \xNN and \uNNNN`)

// cutEscaped reads text as Go quotes it.
func cutEscaped(text string) (content, rest string, err error) {
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", "", errEscape
	}
	content, err = strconv.Unquote(quoted)
	if err != nil {
		return "", "", errEscape
	}
	return content, text[len(quoted):], nil
}
