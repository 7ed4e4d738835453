package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// entryColumns are those of every log. Beside them it has one of text for each
// column that is logged. A log that lacks one of these gains it, with NULLs.
var entryColumns = []string{
	"seq bigint NOT NULL", // the number of the trigger's call
	"writer bigint NOT NULL",
	"changed bigint", // the Mask of an Update
	"xact bigint",    // the transaction, in capture by row
	"op smallint NOT NULL",
	"was text", // the versions of the row before and after, in capture by row
	"became text",
	"stamp bigint",
	"move bigint",        // what the Delete and the Insert of a change of key have in common
	"sequence_at bigint", // the position of the key's sequence; for an Insert, only if it has reached the key
	"sequence_file oid",  // that sequence's file, which a RESTART replaces
	"chosen boolean",     // whether an Insert's statement drew its key from that sequence
	"triggered boolean",
	"listed int[]",    // the ids of the columns that an Update changed, where a Mask cannot tell
	"hashes bigint[]", // a Delete's hash of each column, by id
}

// createLog makes sure that a table has a log with the entryColumns.
func (tx *transaction) createLog(id txfile.TableID) {
	log := tx.db.own(tx.logName(id))
	additions := mapped(entryColumns, func(column string) string { return "ADD IF NOT EXISTS " + column })
	tx.queue("CREATE TABLE IF NOT EXISTS "+log+" ()", "ALTER TABLE "+log+" "+commas(additions)+", REPLICA IDENTITY FULL")
}

// fitLog gives a table's log the columns that are now logged, and keeps its entries.
func (tx *transaction) fitLog(c engine.Captured) error {
	t, log := c.Table, tx.db.own(tx.logName(c.Table.ID))
	tx.createLog(t.ID)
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
		had = slices.DeleteFunc(had, func(other string) bool { return other == name })
		if !usable {
			tx.queue("ALTER TABLE " + log + " ADD " + name + ` text COLLATE "C"`)
		} else if err := tx.aside(func() error { return tx.exec("SELECT count(" + value + ") FROM " + log + " l") }); refused(err) {
			usable = false // its type has changed, and the old values are not of the new one
		} else if err != nil {
			return err
		}
		switch {
		case place < len(t.Key):
			sameKey = append(sameKey, "t."+quote(column.Name)+" = "+value)
			if !usable {
				tx.queue("DELETE FROM " + log) // they name no row any more
			}
			tx.respellLogged(log, name, value)
		case !usable:
			tx.queue("UPDATE "+log+" SET "+name+" = NULL WHERE "+name+" IS NOT NULL",
				fmt.Sprintf("UPDATE %s l SET %s = t.%s::text FROM %s t WHERE %s",
					log, name, quote(column.Name), qualified(t), strings.Join(sameKey, " AND ")))
		}
	}
	tx.queue(mapped(had, func(name string) string { return "ALTER TABLE " + log + " DROP " + name })...)
	return tx.indexLog(t)
}

// respellLogged gives a column of the key the text that capture now writes. Its
// entries may be of another type, or of a capture that left the time zone alone.
func (tx *transaction) respellLogged(log, name, value string) {
	tx.queue("SET LOCAL TimeZone = 'UTC'",
		fmt.Sprintf(`UPDATE %s l SET %s = %s::text WHERE %[2]s <> %[3]s::text COLLATE "C"`, log, name, value),
		"SET LOCAL TimeZone TO DEFAULT")
}

// indexLog leaves a log with three indexes: of its Deletes, of its triggered Inserts, and by key.
func (tx *transaction) indexLog(t *schema.Table) error {
	types, err := tx.typesOf(t, t.Key)
	if err != nil {
		return err
	}
	log, term := tx.db.own(tx.logName(t.ID)), loggedTerm(t, types)
	ofDeletes, byKey := tx.logName(t.ID)+"_deletes", tx.logName(t.ID)+"_key_"+digest(term)
	ofTriggered := tx.logName(t.ID) + "_triggered"
	others, err := tx.list(`SELECT 'DROP INDEX ' || oid::regclass FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE indrelid = $1::regclass AND relname NOT IN ($2, $3, $4)`, log, ofDeletes, ofTriggered, byKey)
	if err != nil {
		return err
	}
	tx.queue(others...)
	return tx.exec(
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (seq) WHERE op = %d", ofDeletes, log, txfile.Delete),
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (seq) WHERE %s", ofTriggered, log, isTriggeredInsert),
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s ((%s))", byKey, log, term))
}
