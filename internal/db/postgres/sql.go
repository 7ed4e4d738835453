package postgres

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel/satchel/internal/model/schema"
)

// ownPattern matches, after LIKE, the names of Satchel's objects.
const ownPattern = `'satchel\_%'`

// quote spells a name for SQL.
func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// literal spells a string for SQL, in a way that reads the same whatever standard_conforming_strings is.
func literal(s string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(s) + "'"
}

// qualified names a table in SQL.
func qualified(t *schema.Table) string {
	if t.Namespace == "" {
		return quote(t.Name)
	}
	return pgx.Identifier{t.Namespace, t.Name}.Sanitize()
}

// enclosed makes one operand of the user's SQL, which may end in a comment.
func enclosed(sql string) string { return "(" + sql + "\n)" }

// testResult returns SQL that gives 1 where the user's test holds, and otherwise 0.
func testResult(test string) string { return "CASE WHEN " + enclosed(test) + " THEN 1 ELSE 0 END" }

// identical returns SQL that tests two values of any one type for having the same bits.
func identical(a, b string) string { return "record_image_eq(ROW(" + a + "), ROW(" + b + "))" }

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func commas(items []string) string { return strings.Join(items, ", ") }

// asText, asInt and asBool read a value that a query has given. NULL gives the zero value.
func asText(v any) string {
	s, _ := v.(string)
	return s
}

func asInt(v any) int64 {
	n, _ := v.(int64)
	return n
}

func asBool(v any) bool { return asInt(v) != 0 }

// numbered returns the prefix, followed by n in decimal.
func numbered[N ~int | ~int64 | ~uint16 | ~uint32](prefix string, n N) string {
	return prefix + strconv.FormatInt(int64(n), 10)
}

// arrayText returns the text from which the server reads an array of numbers.
func arrayText(numbers []string) string { return "{" + commas(numbers) + "}" }

// parseIntegers reads the text of an array of integers. NULL gives nil, and a NULL element gives unknown.
func parseIntegers(array any, unknown int64) []int64 {
	if array == nil {
		return nil
	}
	elements := strings.FieldsFunc(asText(array), func(r rune) bool { return r == '{' || r == ',' || r == '}' })
	return mapped(elements, func(element string) int64 {
		n, err := strconv.ParseInt(element, 10, 64)
		if err != nil {
			return unknown
		}
		return n
	})
}
