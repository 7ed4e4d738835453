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
	log := tx.db.ownName(tx.logName(id))
	additions := mapped(entryColumns, func(column string) string { return "ADD IF NOT EXISTS " + column })
	tx.session.queue("CREATE TABLE IF NOT EXISTS " + log + " ()")
	tx.session.queue("ALTER TABLE " + log + " " + commas(additions) + ", REPLICA IDENTITY FULL")
}

// installLog gives a table's log the columns that are now logged, and keeps its entries.
func (tx *transaction) installLog(c engine.Captured) error {
	t := c.Table
	log := tx.db.ownName(tx.logName(t.ID))
	tx.createLog(t.ID)
	const query = `SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND attname ~ '^c\d'`
	unwanted, err := tx.session.texts(query, log)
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
		usable := false
		if at := slices.Index(unwanted, name); at >= 0 {
			unwanted = slices.Delete(unwanted, at, at+1)
			usable, err = tx.canReadLogged(log, value)
			if err != nil {
				return err
			}
		} else {
			tx.session.queue("ALTER TABLE " + log + " ADD " + name + ` text COLLATE "C"`)
		}
		switch {
		case place < len(t.Key):
			sameKey = append(sameKey, "t."+quote(column.Name)+" = "+value)
			if !usable {
				tx.session.queue("DELETE FROM " + log) // the entries name no row any more
			}
			tx.normaliseLoggedKey(log, name, value)
		case !usable: // the entries take the values that their rows have now
			tx.session.queue("UPDATE " + log + " SET " + name + " = NULL WHERE " + name + " IS NOT NULL")
			tx.session.queue(fmt.Sprintf("UPDATE %s l SET %s = t.%s::text FROM %s t WHERE %s",
				log, name, quote(column.Name), qualified(t), strings.Join(sameKey, " AND ")))
		}
	}
	for _, name := range unwanted {
		tx.session.queue("ALTER TABLE " + log + " DROP " + name)
	}
	return tx.indexLog(t)
}

// canReadLogged reports whether a loggedValue can be computed for every entry. It cannot if the
// column's type has changed, and the old values are not of the new type.
func (tx *transaction) canReadLogged(log, value string) (bool, error) {
	err := tx.session.tryAndUndo(func() error {
		return tx.session.exec("SELECT count(" + value + ") FROM " + log + " l")
	})
	if isRefusal(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}

// normaliseLoggedKey gives a column of the key the text that capture now writes. Its
// entries may be of another type, or of a capture that left the time zone alone.
func (tx *transaction) normaliseLoggedKey(log, name, value string) {
	tx.session.queue("SET LOCAL TimeZone = 'UTC'",
		fmt.Sprintf(`UPDATE %s l SET %s = %s::text WHERE %[2]s <> %[3]s::text COLLATE "C"`, log, name, value),
		"SET LOCAL TimeZone TO DEFAULT")
}

// isTriggeredInsert is the condition of the index of a log's triggered Inserts.
var isTriggeredInsert = fmt.Sprintf("triggered AND op = %d", txfile.Insert)

// indexLog leaves a log with three indexes: of its Deletes, of its triggered Inserts, and by key.
func (tx *transaction) indexLog(t *schema.Table) error {
	types, err := tx.typesOf(t, t.Key)
	if err != nil {
		return err
	}
	name := tx.logName(t.ID)
	log := tx.db.ownName(name)
	term := loggedTerm(t, types)
	ofDeletes, ofTriggered, byKey := name+"_deletes", name+"_triggered", name+"_key_"+digest(term)
	const query = `SELECT 'DROP INDEX ' || oid::regclass FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE indrelid = $1::regclass AND relname NOT IN ($2, $3, $4)`
	dropOthers, err := tx.session.texts(query, log, ofDeletes, ofTriggered, byKey)
	if err != nil {
		return err
	}
	tx.session.queue(dropOthers...)
	return tx.session.exec(
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (seq) WHERE op = %d", ofDeletes, log, txfile.Delete),
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (seq) WHERE %s", ofTriggered, log, isTriggeredInsert),
		fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s ((%s))", byKey, log, term))
}
