package console

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// nodeSearch selects nodes exactly, since what it finds can be paused or revoked. A node
// must have one of the names, if there are any, and one of the values of each parameter.
type nodeSearch struct {
	// names and patterns are folded. In a pattern, * stands for any text.
	names    map[string]bool
	patterns []string
	// params has an empty value for a node that lacks the parameter.
	params office.Params
}

// quotedWord matches text in double quotes.
const quotedWord = `"(?:[^"\\]|\\.)*"`

// searchTerm matches a name, or a parameter and its value. Text with spaces stands in double quotes.
var searchTerm = regexp.MustCompile(`(` + quotedWord + `|[^\s=]+)=(` + quotedWord + `|\S*)|[^\s,]+`)

func parseNodeSearch(query string) nodeSearch {
	s := nodeSearch{names: map[string]bool{}, params: office.Params{}}
	for _, term := range searchTerm.FindAllStringSubmatch(query, -1) {
		switch param := unquote(term[1]); {
		case param == "name":
			s.names[mailbox.FoldName(unquote(term[2]))] = true
		case param != "":
			s.params[param] = append(s.params[param], unquote(term[2]))
		case strings.Contains(term[0], "*"):
			s.patterns = append(s.patterns, mailbox.FoldName(term[0]))
		default:
			s.names[mailbox.FoldName(unquote(term[0]))] = true
		}
	}
	return s
}

// unquote takes the double quotes off a word, if it has any.
func unquote(word string) string {
	if text, err := strconv.Unquote(word); err == nil && word[0] == '"' {
		return text
	}
	return word
}

var plainSearchWord = regexp.MustCompile(`^[^\s"=,]+$`)

// searchFor returns the query that finds the nodes with a value of a parameter.
func searchFor(param, value string) string {
	words := []string{param, value}
	for i, word := range words {
		if !plainSearchWord.MatchString(word) {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, "=")
}

func (s nodeSearch) matches(n *office.NodeStatus) bool {
	for param, wanted := range s.params {
		has := func(value string) bool {
			return slices.Contains(n.Params[param], value) || value == "" && len(n.Params[param]) == 0
		}
		if !slices.ContainsFunc(wanted, has) {
			return false
		}
	}
	if len(s.names)+len(s.patterns) == 0 {
		return true
	}
	name := mailbox.FoldName(n.Name)
	return s.names[name] || slices.ContainsFunc(s.patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	})
}
