package hubdb

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// A tally is a temporary log, on Satchel's own connection, of a table that is not captured.
// It has the identity of each row that may have come or gone, and whether that row was there
// just before. Counting the firings of triggers would not do, since REPLACE deletes unseen.
const tallyPrefix = "satchel_tally_"

func tallyName(n int) string { return fmt.Sprint(tallyPrefix, n) }

// createTally makes the tally of t, unless the transaction still has it.
func (tx *transaction) createTally(tally string, t *schema.Table) error {
	there, err := tx.conn.Int("SELECT count(*) FROM temp.sqlite_master WHERE name = ?", tally)
	if err != nil {
		return err
	}
	if there > 0 {
		return nil
	}
	table, columns := sqlite.Quote(t.Name), identityColumns(t)
	definitions := make([]string, len(columns))
	for i := range columns {
		definitions[i] = fmt.Sprint("k", i, tx.storage(columns[i]))
	}
	note := func(row string, wasThere int) string {
		values := mapped(columns, func(c schema.Column) string { return row + "." + c.Name })
		return fmt.Sprintf("INSERT INTO %s SELECT NULL, %d, %s", tally, wasThere, strings.Join(values, ", "))
	}
	atRisk := func(update bool) []string {
		return mapped(sqlite.AtRisk(t, update), func(condition string) string {
			return note(table, 1) + " FROM " + table + " WHERE " + condition
		})
	}
	ifMoved := " WHERE " + sqlite.JoinBalanced(mapped(columns, func(c schema.Column) string {
		return fmt.Sprintf("old.%[1]s IS NOT new.%[1]s COLLATE BINARY", c.Name)
	}), "OR")

	script := []string{fmt.Sprintf("CREATE TEMP TABLE %s (id INTEGER PRIMARY KEY, was_there, %s)",
		tally, strings.Join(definitions, ", "))}
	trigger := func(event string, statements ...string) {
		if len(statements) > 0 {
			script = append(script, fmt.Sprintf("CREATE TEMP TRIGGER %s_%d %s ON main.%s BEGIN %s; END",
				tally, len(script), event, table, strings.Join(statements, "; ")))
		}
	}
	trigger("BEFORE INSERT", atRisk(false)...)
	trigger("AFTER INSERT", note("new", 0))
	trigger("BEFORE UPDATE", append(atRisk(true), note("old", 1)+ifMoved)...)
	trigger("AFTER UPDATE", note("new", 0)+ifMoved)
	trigger("BEFORE DELETE", note("old", 1))
	return tx.script(script...)
}

// countLostRows returns how many rows t may have lost after a row of its tally,
// and how many more it has lost than gained.
func (tx *transaction) countLostRows(tally string, t *schema.Table, after int64) (gross, net int, err error) {
	atRisk, err := tx.conn.Int("SELECT sum(was_there) FROM "+tally+" WHERE id > ?", after)
	if err != nil {
		return 0, 0, err
	}
	if atRisk == 0 {
		return 0, 0, nil
	}
	var keys, matches []string
	for i, c := range identityColumns(t) {
		keys = append(keys, fmt.Sprint("k", i))
		matches = append(matches, fmt.Sprintf("t.%s IS noted.k%d%s", c.Name, i, sqlite.Collate(c.Collation)))
	}
	// Beside min, SQLite takes the other results from the row that has the minimum.
	loss, err := tx.conn.Int(fmt.Sprintf(`SELECT sum(was_there - EXISTS (SELECT 1 FROM main.%s AS t WHERE %s))
		FROM (SELECT min(id), was_there, %[3]s FROM %[4]s WHERE id > ? GROUP BY %[3]s) AS noted`,
		sqlite.Quote(t.Name), sqlite.JoinBalanced(matches, "AND"), strings.Join(keys, ", "), tally), after)
	return int(atRisk), int(loss), err
}

func (tx *transaction) dropTallies() error {
	statements, err := tx.texts(`SELECT 'DROP ' || type || ' temp.' || name FROM temp.sqlite_master
		WHERE name GLOB ? ORDER BY rowid DESC`, tallyPrefix+"*")
	if err != nil {
		return err
	}
	return tx.script(statements...)
}
