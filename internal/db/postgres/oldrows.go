package postgres

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A Delete logs a hash of each column of the old row, by which PutBack tells what differs
// in a row that has taken its place.

var _ engine.Deletes = (*transaction)(nil)

// textFunction names the SQL function that gives a value of any type the same text in every session.
const textFunction = "satchel_text"

// textFunctionSQL returns the statement that defines textFunction.
func (db *database) textFunctionSQL() string {
	return "CREATE OR REPLACE FUNCTION " + db.ownName(textFunction) + "(anyelement) RETURNS text" +
		" LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET lc_monetary = 'C'" +
		exactText + singleText +
		" AS 'BEGIN RETURN $1::text; END'"
}

// binaryForms names the function that gives bytes for each kind whose text depends on settings.
var binaryForms = map[pgvalue.Kind]string{
	pgvalue.Real: "float4send", pgvalue.Double: "float8send", pgvalue.Bytes: "sha256", pgvalue.Date: "date_send",
	pgvalue.Time: "time_send", pgvalue.Timestamp: "timestamp_send", pgvalue.Instant: "timestamptz_send",
}

// hashesSQL gives, as SQL, an array with a hash of each of a row's columns, at the
// column's id. A NULL value hashes to 0, and an id that is not hashed has NULL.
// Once a column has another type, the SQL either still works or does not compile.
func (db *database) hashesSQL(row string, t *schema.Table, types []*pgvalue.Type) string {
	hashes := []string{"NULL"}
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Name == "" || c.Generated {
			continue
		}
		for len(hashes) <= int(c.ID) {
			hashes = append(hashes, "NULL")
		}
		text := db.stableText(row+"."+quote(c.Name), types[i])
		hashes[c.ID] = `coalesce(hashtextextended(` + text + ` COLLATE "C", 0), 0)`
	}
	return "ARRAY[" + commas(hashes) + "]::bigint[]"
}

// stableText gives, as SQL, text that differs where values do, and depends on no setting.
func (db *database) stableText(operand string, t *pgvalue.Type) string {
	switch {
	case slices.Contains(plainKinds, t.Kind),
		t.Kind == pgvalue.Array && slices.Contains(plainKinds, t.Element.Kind):
		return operand + "::text"
	case binaryForms[t.Kind] != "":
		return "encode(" + binaryForms[t.Kind] + "(" + operand + "), 'hex')"
	}
	return db.ownName(textFunction) + "(ROW(" + operand + "))" // in a row, it meets no cast of the user's
}

// noHash stands for the hash of a value that is not known, or that was not the same in each Delete.
const noHash = -1

func (tx *transaction) PutBack(c engine.Captured, each func(key []any, differ engine.Columns) error) error {
	t := c.Table
	if len(c.Keys) == 0 {
		return nil
	}
	deleted, err := tx.deletedHashes(c)
	if err != nil {
		return err
	}
	types, err := tx.columnTypes(t)
	if err != nil {
		return err
	}
	hashes := tx.db.hashesSQL(quote(t.Name), t, types)
	rows := engine.Selection{Table: t, Columns: t.Key, Expressions: []string{hashes}, By: t.Key}
	for _, key := range c.Keys {
		if _, ok := deleted[t.Identify(t.Key, key)]; ok {
			rows.Values = append(rows.Values, key)
		}
	}
	if len(rows.Values) == 0 {
		return nil
	}
	return tx.Select(rows, func(row []any) error {
		key := row[:len(t.Key):len(t.Key)]
		was := deleted[t.Identify(t.Key, key)]
		is := parseIntegers(row[len(t.Key)], noHash)
		var differ []txfile.ColumnID
		for _, column := range t.Columns {
			if !column.Generated && (int(column.ID) >= len(was) || was[column.ID] != is[column.ID]) {
				differ = append(differ, column.ID)
			}
		}
		return each(key, engine.ColumnsOf(differ...))
	})
}

// deletedHashes returns, for at least those of c.Keys that have Deletes, the hashes on which those agree.
func (tx *transaction) deletedHashes(c engine.Captured) (map[value.Key][]int64, error) {
	t := c.Table
	stmt, ofKeys, err := tx.keysFilter(c)
	if err != nil {
		return nil, err
	}
	var key []string
	for _, i := range t.Key {
		logged, err := tx.loggedValue(&t.Columns[i])
		if err != nil {
			return nil, err
		}
		key = append(key, logged)
	}
	// A test of op that the planner could read would let it choose the index of all Deletes.
	stmt.sql = fmt.Sprintf("SELECT l.hashes, %s FROM %s l WHERE l.op + 0 = %d AND %s",
		commas(key), tx.db.ownName(tx.logName(t.ID)), txfile.Delete, ofKeys)
	deleted := map[value.Key][]int64{}
	_, err = tx.session.query(stmt, pgvalue.Decode, withCanonicalSpellings(t, t.Key, 1, func(row []any) error {
		identity := t.Identify(t.Key, row[1:])
		hashes := parseIntegers(row[0], noHash)
		if others, ok := deleted[identity]; ok {
			for id := range hashes {
				if id >= len(others) || others[id] != hashes[id] {
					hashes[id] = noHash
				}
			}
		}
		deleted[identity] = hashes
		return nil
	}))
	return deleted, err
}
