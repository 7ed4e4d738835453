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
	table := tx.db.ownName(t.Name)
	columns := mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) + " " + nativeType(&c) })
	definition := commas(columns) + ", PRIMARY KEY (" + commas(mapped(t.Names(t.Key), quote)) + ")"
	script := []string{"DROP TABLE IF EXISTS " + table, "CREATE TABLE " + table + " (" + definition + ")"}
	comment := queryMark + definition
	for _, index := range t.Indexes {
		terms := commas(mapped(index.Terms, func(term schema.Term) string { return quote(term.Column) }))
		script = append(script, "CREATE INDEX "+quote(index.Name)+" ON "+table+" ("+terms+")")
		comment += ", INDEX (" + terms + ")"
	}
	script = append(script, "COMMENT ON TABLE "+table+" IS "+literal(comment))
	present, err := tx.commentOn(table)
	if err != nil {
		return err
	}
	if present == comment {
		return nil
	}
	tx.forgetSchema()
	if err := tx.session.exec(script...); err != nil {
		return err
	}
	return tx.revokeGrants()
}

// materializeSQL makes the rows of the table t those of the query q, and gives a key that the query
// repeats, if any. It takes (1) the table, (2) its columns, (3) those cast to their types, (4) the query,
// (5) the test that t and q have one key, (6) q's columns, (7) the test that t and q are identical, and (8) the key.
const materializeSQL = `
WITH satchel_rows (%[2]s) AS MATERIALIZED (SELECT %[3]s FROM %[4]s q (%[2]s)),
satchel_deleted AS (DELETE FROM %[1]s t WHERE NOT EXISTS (SELECT FROM satchel_rows q WHERE %[5]s)),
satchel_updated AS (UPDATE %[1]s t SET (%[2]s) = ROW(%[6]s) FROM satchel_rows q WHERE %[5]s AND NOT %[7]s),
satchel_inserted AS (INSERT INTO %[1]s (%[2]s) SELECT * FROM satchel_rows q
	WHERE NOT EXISTS (SELECT FROM %[1]s t WHERE %[5]s))
SELECT ROW(%[8]s)::text FROM satchel_rows GROUP BY %[8]s HAVING count(*) > 1 LIMIT 1`

func (tx *transaction) Materialize(t *schema.Table, query string) error {
	statements := sqltext.Postgres.Statements(query)
	if len(statements) != 1 {
		return errors.New("the query of a table must be one statement")
	}
	names := mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) })
	casts := mapped(t.Columns, func(c schema.Column) string { return quote(c.Name) + "::" + nativeType(&c) })
	key := mapped(t.Names(t.Key), quote)
	sameKey := strings.Join(mapped(key, func(name string) string { return "t." + name + " = q." + name }), " AND ")
	ofTable := commas(mapped(names, func(name string) string { return "t." + name }))
	ofQuery := commas(mapped(names, func(name string) string { return "q." + name }))
	sql := fmt.Sprintf(materializeSQL, qualified(t), commas(names), commas(casts), enclosed(statements[0]),
		sameKey, ofQuery, identical(ofTable, ofQuery), commas(key))
	repeated, err := tx.session.rows(sql)
	if len(repeated) > 0 {
		detail := "the query gives several rows with the key " + asText(repeated[0][0])
		return &engine.Refusal{Cause: engine.Unique, Detail: detail}
	}
	return err
}
