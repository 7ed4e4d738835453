package console

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/value"
)

// entry is a reject or a conflict, as it is searched.
type entry struct {
	id, node, table, key, column string
	// kind is a reject's kind, or a conflict's rule.
	kind  string
	label string
	// said has what the hub says of it. Numbers are not looked for there.
	said string
}

// exactFields has those that a search can name, as in key=3.
var exactFields = map[string]func(e *entry, wanted string) bool{
	"id":     func(e *entry, wanted string) bool { return e.id == wanted },
	"node":   func(e *entry, wanted string) bool { return strings.EqualFold(e.node, wanted) },
	"table":  func(e *entry, wanted string) bool { return strings.EqualFold(e.table, wanted) },
	"key":    func(e *entry, wanted string) bool { return e.key == wanted || e.key == plainKey(wanted) },
	"column": func(e *entry, wanted string) bool { return strings.EqualFold(e.column, wanted) },
	"kind":   func(e *entry, wanted string) bool { return strings.EqualFold(e.kind, wanted) },
	"rule":   func(e *entry, wanted string) bool { return strings.EqualFold(e.kind, wanted) },
	"label":  func(e *entry, wanted string) bool { return strings.EqualFold(e.label, wanted) },
}

// entrySearch selects entries exactly, since what it finds can be discarded. An entry must have one
// of the values of each field, and all the words.
type entrySearch struct {
	fields map[string][]string
	words  []string
	// rows has, by the folded name of a table, the keys that were typed after it.
	rows map[string][]string
	// nodeTerms select nodes by their parameters or a pattern, as on the fleet's page.
	nodeTerms []string
}

const (
	maxSearch = 2000
	keyPart   = `x?'(?:[^']|'')*'|-?[0-9][0-9.e+-]*|NULL`
	shownKey  = `\((?:` + keyPart + `)(?:, ?(?:` + keyPart + `))*\)|` + keyPart
)

var (
	entryTerm    = regexp.MustCompile(`(?:\(.*?\)|\B'(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|\S)+`)
	wholeKey     = regexp.MustCompile(`^(?:` + shownKey + `)$`)
	keyParts     = regexp.MustCompile(keyPart)
	rowOfMessage = regexp.MustCompile(`^[^:']+? (` + shownKey + `): `)
)

// plainKey turns a key as a message shows it into the form that a reject's changes have.
func plainKey(shown string) string {
	if !strings.ContainsAny(shown, "'(") || !wholeKey.MatchString(shown) {
		return shown
	}
	parts := keyParts.FindAllString(shown, -1)
	for i, part := range parts {
		if part[0] == '\'' {
			parts[i] = strings.ReplaceAll(part[1:len(part)-1], "''", "'")
		}
	}
	return strings.Join(parts, ",")
}

// keyOfMessage returns that of the row which a reject's message starts with, or "".
func keyOfMessage(message string) string {
	if match := rowOfMessage.FindStringSubmatch(message); match != nil {
		return plainKey(match[1])
	}
	return ""
}

// parseEntrySearch reads a query. A word that names a node or a table of the entries stands for
// that, and what follows a table is a key if it can be one.
func parseEntrySearch(query string, entries []entry) entrySearch {
	nodes, tables, keys := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		nodes[value.Fold(e.node)], tables[value.Fold(e.table)], keys[e.key] = true, true, true
	}
	s := entrySearch{fields: map[string][]string{}, rows: map[string][]string{}}
	previous, table := "", ""
	for _, term := range entryTerm.FindAllString(query, -1) {
		word, field := unquote(term), ""
		name, wanted, named := strings.Cut(term, "=")
		named = named && word == term
		switch {
		case named && exactFields[value.Fold(name)] != nil:
			field, word = value.Fold(name), unquote(wanted)
		case named && name != "" && wanted != "", word == term && strings.Contains(term, "*") && term != "*":
			s.nodeTerms = append(s.nodeTerms, term)
		case previous == "table" && keys[plainKey(word)]:
			s.rows[table] = append(s.rows[table], word)
		case nodes[value.Fold(word)]:
			field = "node"
		case previous == "table" && (hasDigit(word) || wholeKey.MatchString(word)):
			s.rows[table] = append(s.rows[table], word)
		case tables[value.Fold(word)]:
			field = "table"
		case term[0] == '#' && hasDigit(term):
			field, word = "id", term[1:]
		default:
			s.words = append(s.words, word)
		}
		previous, table = field, value.Fold(word)
		if field != "" {
			s.fields[field] = append(s.fields[field], word)
		}
	}
	return s
}

func hasDigit(word string) bool { return strings.ContainsAny(word, "0123456789") }

func (s entrySearch) matches(e *entry) bool {
	for field, values := range s.fields {
		if !slices.ContainsFunc(values, func(wanted string) bool { return exactFields[field](e, wanted) }) {
			return false
		}
	}
	isKey := func(wanted string) bool { return exactFields["key"](e, wanted) }
	if keys := s.rows[value.Fold(e.table)]; keys != nil && !slices.ContainsFunc(keys, isKey) {
		return false
	}
	return !slices.ContainsFunc(s.words, func(word string) bool { return !e.has(word) })
}

func (e *entry) has(word string) bool {
	for _, matches := range exactFields {
		if matches(e, word) {
			return true
		}
	}
	return hasWord(e.label, word) || hasWord(e.kind, word) || !wholeKey.MatchString(word) && hasWord(e.said, word)
}

// hasWord reports whether text has a word or a phrase, in any case, and not within a longer word.
func hasWord(text, word string) bool {
	text, word = strings.ToLower(text), strings.ToLower(word)
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }
	for from := 0; word != ""; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			break
		}
		at += from
		if !inWord(utf8.DecodeLastRuneInString(text[:at])) && !inWord(utf8.DecodeRuneInString(text[at+len(word):])) {
			return true
		}
		from = at + 1
	}
	return false
}

// searched returns those of the items that the query's q finds.
func searched[T any](v *visit, items []T, entryOf func(*T) entry) ([]T, error) {
	query := v.query("q")
	if query == "" {
		return items, nil
	}
	if len(query) > maxSearch {
		return nil, badForm("A search can have %d bytes.", maxSearch)
	}
	entries := make([]entry, len(items))
	for i := range items {
		entries[i] = entryOf(&items[i])
	}
	s := parseEntrySearch(query, entries)
	nodes, err := v.nodesFoundBy(s.nodeTerms)
	var found []T
	for i := range entries {
		if (nodes == nil || nodes[entries[i].node]) && s.matches(&entries[i]) {
			found = append(found, items[i])
		}
	}
	return found, err
}

// nodesFoundBy returns their names, or nil if there are no terms.
func (v *visit) nodesFoundBy(terms []string) (map[string]bool, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	status, err := v.hub.Status(v.r.Context())
	search, names := parseNodeSearch(strings.Join(terms, " ")), map[string]bool{}
	for i := range status.Nodes {
		names[status.Nodes[i].Name] = search.matches(&status.Nodes[i])
	}
	return names, err
}
