package postgres

import (
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
)

// ours matches, after LIKE, the names of Satchel's objects.
const ours = `'satchel\_%'`

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal reads the same whatever standard_conforming_strings is.
func literal(s string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(s) + "'"
}

// qualified names a table in SQL.
func qualified(t *schema.Table) string {
	if t.Namespace == "" {
		return quote(t.Name)
	}
	return quote(t.Namespace) + "." + quote(t.Name)
}

// enclosed makes one operand of the user's SQL, which may end in a comment.
func enclosed(sql string) string { return "(" + sql + "\n)" }

// truth gives 1 where the user's test holds, and otherwise 0.
func truth(test string) string { return "CASE WHEN " + enclosed(test) + " THEN 1 ELSE 0 END" }

// identical tests two values of any one type for having the same bits.
func identical(a, b string) string { return "record_image_eq(ROW(" + a + "), ROW(" + b + "))" }

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func commas(items []string) string { return strings.Join(items, ", ") }

// text, integer and flag read a value of a catalog query. NULL gives zero.
func text(v any) string {
	s, _ := v.(string)
	return s
}

func integer(v any) int64 {
	n, _ := v.(int64)
	return n
}

func flag(v any) bool { return integer(v) != 0 }
