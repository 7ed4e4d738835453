package pgvalue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func checkJSON(text string) error {
	if !json.Valid([]byte(text)) {
		return errWrongType
	}
	return nil
}

// escapes matches each escape of a string, and has a group for those that jsonb
// refuses: NUL, and half of a surrogate pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\u0000|\\ud[89a-f])|\\.`)

func hasRefusedEscape(text string) bool {
	if !strings.Contains(text, `\u`) {
		return false
	}
	isRefused := func(match []int) bool { return match[2] >= 0 }
	return slices.ContainsFunc(escapes.FindAllStringSubmatchIndex(text, -1), isRefused)
}

// canonicalJSONB writes a document as jsonb does.
func canonicalJSONB(text string) (string, error) {
	if err := checkJSON(text); err != nil {
		return "", err
	}
	if hasRefusedEscape(text) {
		return "", errText
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	reader := jsonReader{decoder: decoder, digitsLeft: len(text) + 1<<20}
	document, err := reader.read()
	if err != nil {
		return "", err
	}
	return string(document.append(nil)), nil
}

// jsonValue is a scalar, or if text is an opening bracket, an array or an object.
type jsonValue struct {
	key, text string
	members   []jsonValue
}

// jsonReader reads a document into the values that jsonb would keep.
type jsonReader struct {
	decoder *json.Decoder
	// digitsLeft bounds the digits of all numbers, since an exponent is written out.
	digitsLeft int
}

func (r *jsonReader) read() (node jsonValue, err error) {
	token, err := r.decoder.Token()
	if err != nil {
		return node, errWrongType
	}
	switch token := token.(type) {
	case nil:
		node.text = "null"
	case string:
		node.text = string(appendJSONString(nil, token))
	case json.Number:
		node.text, err = (&Type{}).convertNumeric(string(token))
		r.digitsLeft -= len(node.text)
		if r.digitsLeft < 0 {
			err = errLong
		}
	case json.Delim:
		node.text = token.String()
		node.members, err = r.members(token == '{')
	default:
		node.text = fmt.Sprint(token)
	}
	return node, err
}

// members reads the rest of an array or an object. It sorts an object's members as jsonb does.
func (r *jsonReader) members(object bool) (members []jsonValue, err error) {
	for r.decoder.More() {
		var key json.Token
		if object {
			key, err = r.decoder.Token()
			if err != nil {
				return nil, errWrongType
			}
		}
		member, err := r.read()
		if err != nil {
			return nil, err
		}
		member.key, _ = key.(string)
		members = append(members, member)
	}
	if _, err := r.decoder.Token(); err != nil {
		return nil, errWrongType
	}
	if object {
		slices.SortFunc(members, func(a, b jsonValue) int {
			return cmp.Or(cmp.Compare(len(a.key), len(b.key)), strings.Compare(a.key, b.key))
		})
		for i := 1; i < len(members); i++ {
			if members[i].key == members[i-1].key {
				return nil, reason("an object has a key twice, and one would be dropped")
			}
		}
	}
	return members, nil
}

func (n jsonValue) append(out []byte) []byte {
	out = append(out, n.text...)
	for i, member := range n.members {
		if i > 0 {
			out = append(out, ", "...)
		}
		if n.text == "{" {
			out = append(appendJSONString(out, member.key), ": "...)
		}
		out = member.append(out)
	}
	switch n.text {
	case "{":
		return append(out, '}')
	case "[":
		return append(out, ']')
	}
	return out
}

func appendJSONString(out []byte, s string) []byte {
	out = append(out, '"')
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			out = append(out, '\\', `"\bfnrt`[i])
		} else if c < ' ' {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = append(out, c)
		}
	}
	return append(out, '"')
}
