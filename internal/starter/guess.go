package starter

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/value"
)

// obstacle says why a table is left out, and the way in; or "".
func obstacle(t *schema.Table) string {
	key := keyOf(t)
	switch {
	case t.Unusable != "":
		return t.Unusable
	case t.Name == "" || !utf8.ValidString(t.Name):
		return "this file cannot spell its name; rename the table"
	case len(key) == 0:
		return "it has no primary key; give it one, or list it with `key: [COLUMN, …]`, the columns that identify a row"
	}
	for _, c := range key {
		if reason := withhold(t, c); reason != "" {
			return "its key is " + t.Columns[c].Name + " (" + reason + "); list it with another `key`, or as it is if nodes may have that column"
		}
	}
	return ""
}

// keyOf returns the primary key, or else unique columns that are never NULL.
func keyOf(t *schema.Table) []int {
	if len(t.Key) > 0 {
		return t.Key
	}
	for _, index := range t.Indexes {
		var key []int
		for _, term := range index.Terms {
			c := t.Column(term.Column)
			if c >= 0 && t.Columns[c].NotNull && !t.Columns[c].Generated && term.Collation == t.Columns[c].Collation &&
				withhold(t, c) == "" && !slices.Contains(key, c) {
				key = append(key, c)
			}
		}
		if index.Unique && index.Where == "" && len(key) == len(index.Terms) {
			return key
		}
	}
	return nil
}

var (
	wordStart = regexp.MustCompile(`([\p{Ll}\pN])(\p{Lu})`)
	separator = regexp.MustCompile(`[^\pL\pN]+`)

	// A credential's name ends in what it is: password_hash is one, password_changed_at is not.
	credential = regexp.MustCompile(`(password|passwd|passphrase|passcode|secret|(^|_)(pwd|pw|salt|otp|totp|pin|cvv|credential)|token|` +
		`(api|access|private|secret|signing|encryption|session|auth)_?key|(recovery|backup)_?code)s?` +
		`(_?(hash|hashed|digest|salt|enc|encrypted|ciphertext|md5|sha\d*))?$|(^|_)pass_?hash$`)
	question = regexp.MustCompile(`^(is|has|use|uses|needs|must|require|requires)_`)
	stamp    = regexp.MustCompile(`^((row|sys|date|time)_?)?(last_?(update|change|edit|mod)|(last_?)?(updated|modified|changed|edited))(_?(at|on|date|time|datetime|timestamp|ts|utc))*$|` +
		`^(update|modify|modification|write)_?(date|time|timestamp|ts)$|^mtime$`)
)

// words spells a name in lower case, with _ between its words.
func words(name string) string {
	return strings.ToLower(separator.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_"))
}

// withhold says why a column is omitted, or "".
func withhold(t *schema.Table, column int) string {
	c := t.Columns[column]
	if c.Unusable != "" {
		return c.Unusable
	}
	// Counts and flags, such as max_tokens and is_secret, are no credentials. A PIN is.
	name := words(c.Name)
	number := c.Affinity == value.Integer || c.Affinity == value.Real || strings.HasPrefix(strings.ToUpper(c.Type), "BOOL")
	if credential.MatchString(name) && !question.MatchString(name) && (!number || strings.HasSuffix(name, "pin")) {
		return "looks like a credential"
	}
	return ""
}

func isStamp(c schema.Column) bool { return !c.Generated && stamp.MatchString(words(c.Name)) }
