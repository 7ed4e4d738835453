package rejects

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/model/value"
)

// longValue is the length in bytes past which a value is shown cut.
const longValue = 2000

// spell writes a value on one line, such that readValue gives it back exactly.
// A long one is cut, and readValue refuses it.
func spell(v any) string {
	switch v := v.(type) {
	case string:
		if len(v) > longValue {
			break
		}
		if value.Printable(v) != v {
			return strconv.Quote(v)
		}
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case []byte:
		if len(v) <= longValue/2 {
			return fmt.Sprintf("x'%x'", v)
		}
	}
	return value.Show(v)
}

// blank reports whether the rest of a line holds at most a comment.
func blank(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || rest[0] == '#'
}

// cutName reads `NAME =` from the start of a line.
func cutName(line string) (name, rest string, err error) {
	if line[0] == '"' {
		name, rest, err = cutEscaped(line)
	} else {
		end := max(strings.IndexAny(line, " \t="), 0)
		name, rest = line[:end], line[end:]
	}
	rest, found := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	if err == nil && (!found || line[0] == '=') {
		err = errors.New("expected NAME = VALUE")
	}
	return name, strings.TrimLeft(rest, " \t"), err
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
		var digits string
		digits, rest, err = cutQuoted(text[1:])
		if err == nil {
			v, err = hex.DecodeString(digits)
			if err != nil {
				err = errors.New("a blob takes pairs of hexadecimal digits")
			}
		}
	default:
		word, _, _ := strings.Cut(text, "#")
		return readWord(strings.TrimSpace(word))
	}
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(rest, "…"):
		return nil, errors.New("this value is shown cut; leave it as it was, or replace all of it")
	case !blank(rest):
		return nil, fmt.Errorf("%s follows the value; within '…', write a quote twice", value.Show(rest))
	}
	return v, nil
}

func readWord(word string) (any, error) {
	if strings.EqualFold(word, "NULL") {
		return nil, nil
	}
	if n, err := strconv.ParseInt(word, 10, 64); err == nil {
		return n, nil
	} else if errors.Is(err, strconv.ErrRange) && only(word, "+-0123456789") {
		return nil, fmt.Errorf("%s does not fit 64 bits", value.Show(word))
	}
	if f, err := strconv.ParseFloat(word, 64); err == nil && (only(word, "+-.0123456789eE") || word == value.Show(f)) {
		return f, nil
	}
	return nil, fmt.Errorf("%s is not NULL or a number; put text in straight quotes", value.Show(word))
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

// cutEscaped reads text as Go quotes it.
func cutEscaped(text string) (content, rest string, err error) {
	quoted, err := strconv.QuotedPrefix(text)
	if err == nil {
		content, err = strconv.Unquote(quoted)
	}
	if err != nil {
		return "", "", errors.New(`the closing " is missing, or an escape is unknown; they are \n, \t, \", \\, \xNN and \uNNNN`)
	}
	return content, text[len(quoted):], nil
}
