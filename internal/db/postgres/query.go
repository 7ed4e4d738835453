package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// queryMark starts the comment on the table of a query, and its definition follows.
const queryMark = "The rows of a query: "

// DefineQuery keeps a table that already has this definition, and so its rows.
func (tx *transaction) DefineQuery(t *schema.Table) error {
	table := tx.db.own(t.Name)
	definition := commas(mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) + " " + native(&c) })) +
		", PRIMARY KEY (" + commas(mapped(t.Names(t.Key), quote)) + ")"
	script := []string{"DROP TABLE IF EXISTS " + table, "CREATE TABLE " + table + " (" + definition + ")"}
	for _, index := range t.Indexes {
		columns := commas(mapped(index.Terms, func(term schema.Term) string { return quote(term.Column) }))
		script, definition = append(script, "CREATE INDEX "+quote(index.Name)+" ON "+table+" ("+columns+")"), definition+", INDEX ("+columns+")"
	}
	row, err := tx.row("SELECT obj_description(to_regclass($1), 'pg_class')", table)
	if err != nil || text(row[0]) == queryMark+definition {
		return err
	}
	tx.forget()
	if err := tx.exec(append(script, "COMMENT ON TABLE "+table+" IS "+literal(queryMark+definition))...); err != nil {
		return err
	}
	return tx.seal()
}

func (tx *transaction) Materialize(t *schema.Table, query string) error {
	statements := sqltext.Postgres.Statements(query)
	if len(statements) != 1 {
		return errors.New("the query of a table must be one statement")
	}
	names := mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) })
	key := mapped(t.Names(t.Key), quote)
	of := func(alias string) string {
		return commas(mapped(names, func(name string) string { return alias + "." + name }))
	}
	sameKey := strings.Join(mapped(key, func(name string) string { return "t." + name + " = q." + name }), " AND ")
	casts := mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) + "::" + native(&c) })
	repeated, err := tx.rows(fmt.Sprintf(`
		WITH satchel_rows (%[2]s) AS MATERIALIZED (SELECT %[3]s FROM %[4]s q (%[2]s)),
		satchel_deleted AS (DELETE FROM %[1]s t WHERE NOT EXISTS (SELECT FROM satchel_rows q WHERE %[5]s)),
		satchel_updated AS (UPDATE %[1]s t SET (%[2]s) = ROW(%[6]s) FROM satchel_rows q WHERE %[5]s AND NOT %[7]s),
		satchel_inserted AS (INSERT INTO %[1]s (%[2]s) SELECT * FROM satchel_rows q WHERE NOT EXISTS (SELECT FROM %[1]s t WHERE %[5]s))
		SELECT ROW(%[8]s)::text FROM satchel_rows GROUP BY %[8]s HAVING count(*) > 1 LIMIT 1`,
		qualified(t), commas(names), commas(casts), enclosed(statements[0]), sameKey, of("q"), identical(of("t"), of("q")), commas(key)))
	if len(repeated) > 0 {
		return &engine.Refusal{Cause: engine.Unique, Detail: "the query gives several rows with the key " + text(repeated[0][0])}
	}
	return err
}
