package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres/pgvalue"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

var _ engine.Deletes = (*transaction)(nil)

// textFunction gives a value of any type the same text in every session.
const textFunction = "satchel_text"

func (db *database) defineTextFunction() string {
	return "CREATE OR REPLACE FUNCTION " + db.own(textFunction) + "(anyelement) RETURNS text" +
		" LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET lc_monetary = 'C'" +
		exactText + singleText +
		" AS 'BEGIN RETURN $1::text; END'"
}

// binaryForms names the function that gives bytes for each kind whose text depends on settings.
var binaryForms = map[pgvalue.Kind]string{
	pgvalue.Real: "float4send", pgvalue.Double: "float8send", pgvalue.Bytes: "sha256", pgvalue.Date: "date_send",
	pgvalue.Time: "time_send", pgvalue.Timestamp: "timestamp_send", pgvalue.Instant: "timestamptz_send",
}

// hashes gives, as SQL, an array with a hash of each of a row's columns, at the
// column's id. A NULL value hashes to 0, and an id that is not hashed has NULL.
// Once a column has another type, the SQL either still works or does not compile.
func (db *database) hashes(row string, t *schema.Table, types []*pgvalue.Type) string {
	hashes := []string{"NULL"}
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Name == "" || c.Generated {
			continue
		}
		for len(hashes) <= int(c.ID) {
			hashes = append(hashes, "NULL")
		}
		text := db.steadyText(row+"."+quote(c.Name), types[i])
		hashes[c.ID] = `coalesce(hashtextextended(` + text + ` COLLATE "C", 0), 0)`
	}
	return "ARRAY[" + commas(hashes) + "]::bigint[]"
}

// steadyText gives, as SQL, text that differs where values do, and depends on no setting.
func (db *database) steadyText(operand string, t *pgvalue.Type) string {
	switch {
	case slices.Contains(plainKinds, t.Kind), t.Kind == pgvalue.Array && slices.Contains(plainKinds, t.Element.Kind):
		return operand + "::text"
	case binaryForms[t.Kind] != "":
		return "encode(" + binaryForms[t.Kind] + "(" + operand + "), 'hex')"
	}
	return db.own(textFunction) + "(ROW(" + operand + "))" // in a row, it meets no cast of the user's
}

// integers reads an array of them. NULL gives nil, and a NULL element unknown.
func integers(array any, unknown int64) []int64 {
	if array == nil {
		return nil
	}
	elements := strings.FieldsFunc(text(array), func(r rune) bool { return r == '{' || r == ',' || r == '}' })
	return mapped(elements, func(element string) int64 {
		n, err := strconv.ParseInt(element, 10, 64)
		if err != nil {
			return unknown
		}
		return n
	})
}

func (tx *transaction) WithDeletes(tables []txfile.TableID) (ids []txfile.TableID, err error) {
	if len(tables) == 0 {
		return nil, nil
	}
	newest := mapped(tables, func(id txfile.TableID) string {
		return fmt.Sprintf("(%d, (SELECT seq FROM %s WHERE op = %d ORDER BY seq DESC LIMIT 1))",
			id, tx.db.own(tx.logName(id)), txfile.Delete)
	})
	r := request{sql: "SELECT id FROM (VALUES " + commas(newest) + ") logs (id, seq) WHERE seq IS NOT NULL", byIndex: true}
	_, err = tx.query(r, pgvalue.Decode, func(row []any) error {
		ids = append(ids, txfile.TableID(integer(row[0])))
		return nil
	})
	return ids, err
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
	rows := engine.Selection{
		Table: t, Columns: t.Key, Expressions: []string{tx.db.hashes(quote(t.Name), t, types)}, By: t.Key,
	}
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
		was, is := deleted[t.Identify(t.Key, key)], integers(row[len(t.Key)], noHash)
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
	r, ofKeys, err := tx.ofKeys(c)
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
	r.sql = fmt.Sprintf("SELECT l.hashes, %s FROM %s l WHERE l.op + 0 = %d AND %s",
		commas(key), tx.db.own(tx.logName(t.ID)), txfile.Delete, ofKeys)
	deleted := map[value.Key][]int64{}
	_, err = tx.query(r, pgvalue.Decode, normalising(t, t.Key, 1, func(row []any) error {
		identity, hashes := t.Identify(t.Key, row[1:]), integers(row[0], noHash)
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
