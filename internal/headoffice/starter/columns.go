package starter

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/lazyregexp"
)

// stampColumn matches the name of a column that holds the time of a row's last change.
var stampColumn = lazyregexp.New(
	`^((row|sys|date|time)_?)?(last_?(update|change|edit|mod)|(last_?)?(updated|modified|changed|edited))`+
		`(_?(at|on|date|time|datetime|timestamp|ts|utc))*$`,
	`^(update|modify|modification|write)_?(date|time|timestamp|ts)$`,
	`^mtime$`,
)

// whyWithheld says why a column is omitted, for its own sake or for that of a column that it is generated
// from; or returns "".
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

// whyWithheldItself says why a column is omitted for its own sake, or returns "".
func whyWithheldItself(c schema.Column) string {
	if secret := plan.SecretIn(c); secret != "" && c.Unusable == "" {
		return "looks like " + string(secret)
	}
	return c.Unusable
}

// isStamp reports whether a column seems to hold the time of a row's last change.
func isStamp(c schema.Column) bool {
	return !c.Generated && stampColumn().MatchString(plan.Words(c.Name))
}

func isInForeignKey(t *schema.Table, column int) bool {
	return slices.ContainsFunc(t.References, func(r schema.Reference) bool {
		return slices.Contains(r.Columns, column)
	})
}
