package postgres

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/postgres/pgvalue"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/txfile"
)

// The log has no position. A cycle reads, and deletes, the rows that its
// snapshot shows, so a transaction that commits late is in a later cycle.

// fitLog gives a table's log the columns that are now logged, and keeps its entries.
func (tx *transaction) fitLog(c engine.Captured) error {
	t, log := c.Table, tx.db.own(logName(c.Table.ID))
	tx.queue("CREATE TABLE IF NOT EXISTS " + log +
		" (seq bigint NOT NULL, writer bigint NOT NULL, changed bigint, xact bigint, op smallint NOT NULL, was text, became text)")
	had, err := tx.list(`SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attname ~ '^c\d'`, log)
	if err != nil {
		return err
	}
	var sameKey []string
	for place, i := range c.Columns {
		column := &t.Columns[i]
		name := logColumn(column)
		value, err := tx.loggedValue(column)
		if err != nil {
			return err
		}
		usable := slices.Contains(had, name)
		if had = slices.DeleteFunc(had, func(other string) bool { return other == name }); !usable {
			tx.queue("ALTER TABLE " + log + " ADD " + name + ` text COLLATE "C"`)
		} else if err := tx.aside(func() error { return tx.exec("SELECT count(" + value + ") FROM " + log + " l") }); refused(err) {
			usable = false // its type has changed, and the old values are not of the new one
		} else if err != nil {
			return err
		}
		switch {
		case place < len(t.Key):
			if sameKey = append(sameKey, "t."+quote(column.Name)+" = "+value); !usable {
				tx.queue("DELETE FROM " + log) // they name no row any more
			}
		case !usable:
			tx.queue("UPDATE "+log+" SET "+name+" = NULL WHERE "+name+" IS NOT NULL",
				fmt.Sprintf("UPDATE %s l SET %s = t.%s::text FROM %s t WHERE %s", log, name, quote(column.Name), qualified(t), strings.Join(sameKey, " AND ")))
		}
	}
	return tx.exec(mapped(had, func(name string) string { return "ALTER TABLE " + log + " DROP " + name })...)
}

// loggedValue gives, as SQL over the log l, a column's value in its own type.
func (tx *transaction) loggedValue(c *schema.Column) (string, error) {
	t, err := tx.typeOf(c)
	if err != nil {
		return "", err
	}
	return "(l." + logColumn(c) + ` COLLATE "default")::` + t.Base, nil
}

func (tx *transaction) Logged(c engine.Capture) (ids []txfile.TableID, err error) {
	if len(c.Tables) == 0 {
		return nil, nil
	}
	tests := mapped(c.Tables, func(c engine.Captured) string {
		return fmt.Sprintf("(%d, EXISTS (TABLE %s))", c.Table.ID, tx.db.own(logName(c.Table.ID)))
	})
	err = tx.each("SELECT id FROM (VALUES "+commas(tests)+") logs (id, filled) WHERE filled", func(row []any) error {
		ids = append(ids, txfile.TableID(integer(row[0])))
		return nil
	})
	return ids, err
}

func (tx *transaction) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	t := c.Table
	collations := map[string]string{}
	if len(c.Tests) > 0 {
		err := tx.unmarshal(&collations, `SELECT json_object_agg(attname, ' COLLATE ' || attcollation::regcollation)
			FROM pg_attribute WHERE attrelid = to_regclass($1) AND attcollation <> 0 AND NOT attisdropped`, qualified(t))
		if err != nil {
			return err
		}
	}
	var results, values, order []string
	for place, i := range c.Columns {
		value, err := tx.loggedValue(&t.Columns[i])
		if err != nil {
			return err
		}
		results, values = append(results, value), append(values, value+collations[t.Columns[i].Name]+" AS "+quote(t.Columns[i].Name))
		if key := "l." + logColumn(&t.Columns[i]); place < len(t.Key) && t.Columns[i].Collation != "" {
			order = append(order, "lower("+key+")")
		} else if place < len(t.Key) {
			order = append(order, key)
		}
	}
	for _, test := range c.Tests { // where the log's own columns cannot be mistaken for the table's
		results = append(results, fmt.Sprintf("CASE l.op WHEN %d THEN 0 ELSE (SELECT %s FROM (SELECT %s) AS %s) END",
			txfile.Insert, truth(test), commas(values), quote(t.Name)))
	}
	if only == 0 {
		only = engine.Every
	}
	sorter := sorter{table: t, each: func(e engine.Entry) error {
		if e.Changed.Mask&only == 0 {
			return nil
		}
		return each(e)
	}}
	keys, ofKeys, by, err := tx.ofKeys(c)
	if err != nil {
		return err
	} else if began := time.Now(); by != nil && tx.mode != engine.Read {
		defer func() { tx.db.searched(*by, time.Since(began)) }()
	}
	recent, err := tx.since(c.Since, &keys.request)
	if err != nil {
		return err
	}
	keys.sql = fmt.Sprintf(`
		SELECT l.op, l.writer, CASE l.op WHEN %[1]d THEN l.changed ELSE %[2]d END, l.xact, l.was, l.became, %[3]s FROM %[4]s l
		WHERE (l.op <> %[1]d OR l.changed & %[5]d <> 0 OR l.xact IS NOT NULL) AND %[7]s ORDER BY %[6]s, l.seq, l.op DESC`,
		txfile.Update, engine.Every, commas(results), tx.db.own(logName(t.ID)), only, commas(order), ofKeys+" AND "+recent)
	_, err = tx.query(keys.request, pgvalue.Decode, func(row []any) error {
		entry := engine.Entry{Op: txfile.Op(integer(row[0])), Row: row[6:]}
		entry.Writer.Node, entry.Changed.Mask = integer(row[1]), engine.Mask(integer(row[2]))
		return sorter.add(logged{entry, integer(row[3]), text(row[4]), text(row[5])})
	})
	if err != nil {
		return err
	}
	return sorter.flush()
}

func (tx *transaction) Consume(c engine.Captured) error {
	if c.Leased {
		if err := tx.noteInserted(c); err != nil {
			return err
		}
	}
	return tx.exec("DELETE FROM " + tx.db.own(logName(c.Table.ID)))
}

func (tx *transaction) Touched(peek bool) ([]string, error) {
	touched := tx.db.own(touchedTable)
	if peek {
		return tx.list("SELECT DISTINCT name FROM " + touched + " ORDER BY name")
	}
	tx.noteGiven()
	return tx.list("WITH seen AS (DELETE FROM " + touched + " RETURNING name) SELECT DISTINCT name FROM seen ORDER BY name")
}
