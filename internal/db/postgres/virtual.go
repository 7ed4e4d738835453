package postgres

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// A virtual generated column, of PostgreSQL 18, has no value in the rows that a trigger
// is given. Capture does not compare it, since it changes only with the columns that it
// reads. Where it must log one, it computes the value.

// virtualSQL gives the expression of the pg_attribute a, with its cast, if that is virtual.
const virtualSQL = `(SELECT format('(%s)::%s', pg_get_expr(adbin, adrelid), format_type(a.atttypid, a.atttypmod))
	FROM pg_attrdef WHERE a.attgenerated = 'v' AND adrelid = a.attrelid AND adnum = a.attnum)`

// definitionSQL gives what changes, for the pg_attribute a of the pg_type t, when its
// values do although no row is written: its expression, or the fields of its type.
const definitionSQL = `concat(
	(SELECT oid FROM pg_attrdef WHERE a.attgenerated <> '' AND adrelid = a.attrelid AND adnum = a.attnum),
	(WITH RECURSIVE parts(oid, place) AS (
		SELECT t.oid, 0::smallint
		UNION SELECT part.* FROM parts JOIN pg_type whole ON whole.oid = parts.oid, LATERAL (
			VALUES (whole.typelem, 0::smallint), (whole.typbasetype, 0::smallint)
			UNION ALL SELECT atttypid, attnum FROM pg_attribute
			WHERE attrelid = whole.typrelid AND attnum > 0 AND NOT attisdropped) part
	) SELECT string_agg(oid || ':' || place, ' ' ORDER BY oid, place) FROM parts WHERE place > 0))`

// virtualExpression returns the expression of the named column, or "" unless that is virtual.
func (s *tableState) virtualExpression(name string) string {
	for _, c := range s.Columns {
		if c.Name == name {
			return c.Virtual
		}
	}
	return ""
}

// fieldSQL returns SQL for the value of a column in a trigger's row.
func (s *tableState) fieldSQL(row, name string) string {
	expression := s.virtualExpression(name)
	if expression == "" {
		return row + "." + quote(name)
	}
	tokens := sqltext.Postgres.Tokens(expression)
	var sources []string
	for _, c := range s.Columns {
		if c.Virtual == "" && slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Name() == c.Name }) {
			sources = append(sources, row+"."+quote(c.Name)+" AS "+quote(c.Name))
		}
	}
	return "(SELECT " + expression + " FROM (SELECT " + commas(sources) + ") satchel_sources)"
}

// logsVirtual reports whether capture computes a column. That may fail for some row,
// and only capture by row can then spare the application's statement.
func (s *tableState) logsVirtual(c *engine.Captured) bool {
	if c == nil {
		return false
	}
	isVirtual := func(column string) bool { return s.virtualExpression(column) != "" }
	return slices.ContainsFunc(c.Table.Names(c.Columns), isVirtual)
}
