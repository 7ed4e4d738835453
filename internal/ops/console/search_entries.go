package console

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/value"
)

// entry is a reject or a conflict, as it is filterBySearch.
type entry struct {
	id, node, table, key, column string
	// kind is a reject's kind, or a conflict's rule.
	kind  string
	label string
	// message has the hub's words about a reject. Keys and numbers are not looked for there.
	message string
}

// exactFields has the fields that a search can name, as in key=3, each with its test.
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
	// maxSearch bounds the bytes of a query.
	maxSearch = 2000
	// keyPart matches one value of a key as a message shows it, and shownKey a whole key.
	keyPart  = `x?'(?:[^']|'')*'|-?[0-9][0-9.e+-]*|NULL`
	shownKey = `\((?:` + keyPart + `)(?:, ?(?:` + keyPart + `))*\)|` + keyPart
)

var (
	// entryTerm matches a term of a query. Spaces within brackets or quotes do not end it.
	entryTerm = regexp.MustCompile(`(?:\(.*?\)|\B'(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|\S)+`)
	wholeKey  = regexp.MustCompile(`^(?:` + shownKey + `)$`)
	keyParts  = regexp.MustCompile(keyPart)
	// rowOfMessage matches the start of a message that is about a row, as in "shop 3: ".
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

// keyOfMessage returns the key of the row that a reject's message starts with, or "".
func keyOfMessage(message string) string {
	if match := rowOfMessage.FindStringSubmatch(message); match != nil {
		return plainKey(match[1])
	}
	return ""
}

// searchParser reads the terms of a query. What a bare word means depends on the entries that are searched.
type searchParser struct {
	search entrySearch
	// nodes, tables and keys are those that occur in the entries. Names are folded.
	nodes, tables, keys map[string]bool
	// afterTable is set if the previous term named a table. table is then its folded name.
	afterTable bool
	table      string
}

// parseEntrySearch reads a query. A word that names a node or a table of the entries stands for
// that, and what follows a table is a key if it can be one.
func parseEntrySearch(query string, entries []entry) entrySearch {
	p := searchParser{
		search: entrySearch{fields: map[string][]string{}, rows: map[string][]string{}},
		nodes:  map[string]bool{},
		tables: map[string]bool{},
		keys:   map[string]bool{},
	}
	for _, e := range entries {
		p.nodes[value.Fold(e.node)] = true
		p.tables[value.Fold(e.table)] = true
		p.keys[e.key] = true
	}
	for _, term := range entryTerm.FindAllString(query, -1) {
		p.add(term)
	}
	return p.search
}

// add adds one term to the search.
func (p *searchParser) add(term string) {
	s := &p.search
	word := unquote(term)
	quoted := word != term
	afterTable := p.afterTable
	p.afterTable = false
	switch name, wanted, hasEquals := strings.Cut(term, "="); {
	case !quoted && hasEquals && exactFields[value.Fold(name)] != nil:
		p.addField(value.Fold(name), unquote(wanted))
	case !quoted && isNodeTerm(term):
		s.nodeTerms = append(s.nodeTerms, term)
	case afterTable && p.isKey(word):
		s.rows[p.table] = append(s.rows[p.table], word)
	case p.nodes[value.Fold(word)]:
		p.addField("node", word)
	case p.tables[value.Fold(word)]:
		p.addField("table", word)
	case term[0] == '#' && hasDigit(term):
		p.addField("id", term[1:])
	default:
		s.words = append(s.words, word)
	}
}

func (p *searchParser) addField(field, wanted string) {
	p.search.fields[field] = append(p.search.fields[field], wanted)
	if field == "table" {
		p.afterTable = true
		p.table = value.Fold(wanted)
	}
}

// isKey reports whether a word that follows a table is a key: an entry has that key, or the
// word looks like one and is no node's name.
func (p *searchParser) isKey(word string) bool {
	if p.keys[plainKey(word)] {
		return true
	}
	return !p.nodes[value.Fold(word)] && (hasDigit(word) || wholeKey.MatchString(word))
}

// isNodeTerm reports whether a term is a parameter with a value, or a pattern of names.
func isNodeTerm(term string) bool {
	name, wanted, _ := strings.Cut(term, "=")
	if name != "" && wanted != "" {
		return true
	}
	return strings.Contains(term, "*") && term != "*"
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

// has reports whether a word is the value of one of the entry's fields, or occurs in its texts.
func (e *entry) has(word string) bool {
	for _, matches := range exactFields {
		if matches(e, word) {
			return true
		}
	}
	return hasWord(e.label, word) || hasWord(e.kind, word) || !wholeKey.MatchString(word) && hasWord(e.message, word)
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

// filterBySearch returns the items that the query's parameter q finds.
func filterBySearch[T any](req *request, items []T, entryOf func(*T) entry) ([]T, error) {
	query := req.query("q")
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
	nodes, err := req.nodesFoundBy(s.nodeTerms)
	if err != nil {
		return nil, err
	}
	var found []T
	for i := range entries {
		if (nodes == nil || nodes[entries[i].node]) && s.matches(&entries[i]) {
			found = append(found, items[i])
		}
	}
	return found, nil
}

// nodesFoundBy says, by name, whether the terms select each node. It returns nil if there are no terms.
func (req *request) nodesFoundBy(terms []string) (map[string]bool, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	status, err := req.hub.Status(req.ctx)
	if err != nil {
		return nil, err
	}
	search := parseNodeSearch(strings.Join(terms, " "))
	names := map[string]bool{}
	for i := range status.Nodes {
		names[status.Nodes[i].Name] = search.matches(&status.Nodes[i])
	}
	return names, nil
}
