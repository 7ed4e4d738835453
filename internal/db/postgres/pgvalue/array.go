package pgvalue

import (
	"encoding/hex"
	"encoding/json"
	"strings"
)

// array checks each element of an array, and leaves its shape and its spelling
// to the server. It takes PostgreSQL's notation or a JSON array.
func (t *Type) array(text string, server Server) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") && checkJSON(text) == nil {
		text = t.fromJSON(json.RawMessage(text), 1)
	}
	text, err := mapElements(text, func(element string) (string, error) {
		var v any = element
		if t.Element.Kind == Bytes {
			digits, ok := strings.CutPrefix(element, `\x`)
			if _, err := hex.DecodeString(digits); !ok || err != nil {
				return "", errForm
			}
			return element, nil
		}
		v, err := t.Element.convert(v, server)
		return Format(v), err
	})
	if err != nil || server == nil {
		return text, err
	}
	return server(t, text)
}

const mostDimensions = 6

func (t *Type) fromJSON(document json.RawMessage, depth int) string {
	var text string
	var members []json.RawMessage
	holdsJSON := depth > 1 && (t.Element.Kind == JSON || t.Element.Kind == JSONB)
	switch {
	case string(document) == "null":
		return "NULL"
	case holdsJSON || depth > mostDimensions+1:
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

// mapElements replaces each element of an array but NULL, and quotes it.
func mapElements(text string, replace func(string) (string, error)) (string, error) {
	const space = " \t\n\r\v\f"
	start := strings.IndexByte(text, '{')
	if start < 0 {
		return "", errForm
	}
	out := []byte(text[:start])
	for i := start; i < len(text); {
		if strings.IndexByte("{},"+space, text[i]) >= 0 {
			out = append(out, text[i])
			i++
			continue
		}
		var element []byte
		quoted, literal, solid := false, false, 0
		for ; i < len(text) && (quoted || strings.IndexByte("{},", text[i]) < 0); i++ {
			switch c := text[i]; {
			case c == '"':
				quoted, literal = !quoted, true
			case c == '\\' && i+1 < len(text):
				i++
				element, literal, solid = append(element, text[i]), true, len(element)+1
			default:
				element = append(element, c)
				if quoted || strings.IndexByte(space, c) < 0 {
					solid = len(element)
				}
			}
		}
		if quoted {
			return "", errForm
		}
		if !literal && strings.EqualFold(string(element[:solid]), "NULL") {
			out = append(out, "NULL"...)
			continue
		}
		replaced, err := replace(string(element[:solid]))
		if err != nil {
			return "", err
		}
		out = append(out, quoteElement(replaced)...)
	}
	return string(out), nil
}
