package pgvalue

import (
	"encoding/hex"
	"encoding/json"
	"strings"
)

// convertArray checks each element of an array, and leaves its dimensions and its spelling
// to the server. It takes PostgreSQL's notation or a JSON array.
func (t *Type) convertArray(text string, server Server) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") && checkJSON(text) == nil {
		text = t.fromJSON(json.RawMessage(text), 1)
	}
	text, err := mapElements(text, func(element string) (string, error) {
		if t.Element.Kind == Bytes {
			digits, ok := strings.CutPrefix(element, `\x`)
			if _, err := hex.DecodeString(digits); !ok || err != nil {
				return "", errWrongType
			}
			return element, nil
		}
		v, err := t.Element.convert(element, server)
		return Format(v), err
	})
	if err != nil {
		return "", err
	}
	if server == nil {
		return text, nil
	}
	return server(t, text)
}

const maxDimensions = 6

// fromJSON returns a JSON value, at a depth within an array, in PostgreSQL's notation.
func (t *Type) fromJSON(document json.RawMessage, depth int) string {
	var text string
	var members []json.RawMessage
	holdsJSON := depth > 1 && (t.Element.Kind == JSON || t.Element.Kind == JSONB)
	switch {
	case string(document) == "null":
		return "NULL"
	case holdsJSON || depth > maxDimensions+1:
	case json.Unmarshal(document, &members) == nil:
		elements := make([]string, len(members))
		for i, member := range members {
			elements[i] = t.fromJSON(member, depth+1)
		}
		return "{" + strings.Join(elements, ",") + "}"
	case json.Unmarshal(document, &text) == nil:
		return quoteElement(text)
	}
	return quoteElement(string(document))
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoteElement(text string) string { return `"` + elementEscaper.Replace(text) + `"` }

const arraySpace = " \t\n\r\v\f"

// mapElements replaces each element of an array but NULL, and quotes it.
func mapElements(text string, replace func(string) (string, error)) (string, error) {
	start := strings.IndexByte(text, '{')
	if start < 0 {
		return "", errWrongType
	}
	out := []byte(text[:start])
	for rest := text[start:]; rest != ""; {
		if strings.IndexByte("{},"+arraySpace, rest[0]) >= 0 {
			out = append(out, rest[0])
			rest = rest[1:]
			continue
		}
		element, isNull, length, err := readElement(rest)
		if err != nil {
			return "", err
		}
		rest = rest[length:]
		if isNull {
			out = append(out, "NULL"...)
			continue
		}
		replaced, err := replace(element)
		if err != nil {
			return "", err
		}
		out = append(out, quoteElement(replaced)...)
	}
	return string(out), nil
}

// readElement reads the element that text starts with, and returns how many bytes it took.
// The element has no quotes or escapes, and no trailing space that was outside them.
func readElement(text string) (element string, isNull bool, length int, err error) {
	var unescaped []byte
	var inQuotes, isLiteral bool
	kept := 0 // the length of unescaped, without trailing space
	for ; length < len(text) && (inQuotes || strings.IndexByte("{},", text[length]) < 0); length++ {
		switch c := text[length]; {
		case c == '"':
			inQuotes = !inQuotes
			isLiteral = true
		case c == '\\' && length+1 < len(text):
			length++
			unescaped = append(unescaped, text[length])
			kept = len(unescaped)
			isLiteral = true
		default:
			unescaped = append(unescaped, c)
			if inQuotes || strings.IndexByte(arraySpace, c) < 0 {
				kept = len(unescaped)
			}
		}
	}
	if inQuotes {
		return "", false, 0, errWrongType
	}
	element = string(unescaped[:kept])
	return element, !isLiteral && strings.EqualFold(element, "NULL"), length, nil
}
