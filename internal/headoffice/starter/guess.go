package starter

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
)

// whyLeftOut says why a table is left out, and the way in; or "".
func whyLeftOut(t *schema.Table) string {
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
		if reason := whyWithheld(t, c); reason != "" && whyLocal(t) == "" {
			return "its key is " + t.Columns[c].Name + " (" + reason + "); " +
				"list it with another `key`, or with that column in `columns` if nodes may have it"
		}
	}
	return ""
}

// keyOf returns the primary key, or else unique columns that are never NULL, or else the pair of a join table.
func keyOf(t *schema.Table) []int {
	if len(t.Key) > 0 {
		return t.Key
	}
	for _, index := range t.Indexes {
		var key []int
		for _, term := range index.Terms {
			c := t.Column(term.Column)
			if c >= 0 && canBeInKey(t, c) && term.Collation == t.Columns[c].Collation && !slices.Contains(key, c) {
				key = append(key, c)
			}
		}
		if index.Unique && index.Where == "" && len(key) == len(index.Terms) {
			return key
		}
	}
	if isJoinTable(t) {
		return []int{0, 1}
	}
	return nil
}

// canBeInKey reports whether a column always has a value that nodes can get and write.
func canBeInKey(t *schema.Table, column int) bool {
	return t.Columns[column].NotNull && !t.Columns[column].Generated && whyWithheld(t, column) == ""
}

// isJoinTable reports whether a table has only the keys of two others, as Rails makes one.
func isJoinTable(t *schema.Table) bool {
	other := func(c schema.Column) bool {
		return !strings.HasSuffix(c.Name, "_id") || c.Generated || whyWithheldItself(c) != ""
	}
	return len(t.Columns) == 2 && !slices.ContainsFunc(t.Columns, other)
}

var (
	question    = plan.Pattern(`^(is|has|use|uses|needs|must|require|requires)_`)
	stampColumn = plan.Pattern(`^((row|sys|date|time)_?)?(last_?(update|change|edit|mod)|(last_?)?(updated|modified|changed|edited))` +
		`(_?(at|on|date|time|datetime|timestamp|ts|utc))*$|` +
		`^(update|modify|modification|write)_?(date|time|timestamp|ts)$|^mtime$`)
)

// whyWithheld says why a column is omitted, or "".
func whyWithheld(t *schema.Table, column int) string {
	if reason := whyWithheldItself(t.Columns[column]); reason != "" {
		return reason
	}
	for _, source := range plan.GeneratedFrom(t, column) {
		if whyWithheldItself(t.Columns[source]) != "" {
			return "is generated from " + t.Columns[source].Name
		}
	}
	return ""
}

func whyWithheldItself(c schema.Column) string {
	if secret := plan.SecretIn(c); secret != "" && c.Unusable == "" {
		return "looks like " + string(secret)
	}
	return c.Unusable
}

func isStamp(c schema.Column) bool {
	return !c.Generated && stampColumn().MatchString(plan.Words(c.Name))
}
