package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/txfile"
)

// If applications moved satchel_blocks.next themselves, each would wait for the
// last one's transaction, and so would the hub. So the last key that was given
// is kept in a sequence, the table's counter, and a cycle moves next.

func counterName(id txfile.TableID) string { return numbered("satchel_counter_", id) }

// giveFromBlock leaves its inner block by an error, which releases the lock at
// once, and does not take back the counter. A read-only transaction only looks.
const giveFromBlock = `
	BEGIN
		PERFORM pg_advisory_xact_lock(%[1]d);
		SELECT min(free.id) INTO satchel_id FROM (
			SELECT b.stop, greatest(b.next, (SELECT c.last_value + 1 FROM %[2]s c),
				(SELECT max(t.%[3]s)::bigint + 1 FROM %[4]s t WHERE t.%[3]s >= b.next AND t.%[3]s < b.stop)) AS id
			FROM %[5]s b WHERE b.tbl = satchel_table
		) free WHERE free.id < free.stop;
		PERFORM setval(%[6]s, satchel_id) WHERE current_setting('transaction_read_only') = 'off';
		RAISE SQLSTATE 'SA001';
	EXCEPTION WHEN SQLSTATE 'SA001' THEN RETURN satchel_id;
	END;`

func (tx *transaction) installNextID(c engine.Capture) error {
	view, blocks := tx.db.own("satchel_next_id"), tx.db.own("satchel_blocks")
	var body strings.Builder
	names := "SELECT DISTINCT tbl, name FROM " + blocks
	for _, captured := range c.Tables {
		t := captured.Table
		if !captured.Leased && !t.Generator {
			continue
		}
		sequence, err := tx.generator(t)
		if err != nil {
			return err
		}
		fmt.Fprintf(&body, "IF satchel_table = %d THEN", t.ID)
		if counter := tx.db.own(counterName(t.ID)); sequence == "" {
			tx.queue("CREATE SEQUENCE IF NOT EXISTS " + counter + " MINVALUE 0")
			fmt.Fprintf(&body, giveFromBlock, tx.db.lockKey(counter), counter, quote(t.SerialColumn().Name), qualified(t), blocks, literal(counter))
		} else {
			fmt.Fprintf(&body, " RETURN nextval(%s::text);", literal(sequence))
		}
		body.WriteString("\nEND IF;\n")
		if sequence != "" && captured.Leased {
			names += fmt.Sprintf(" UNION ALL SELECT %[1]d, %[2]s WHERE NOT EXISTS (SELECT FROM %[3]s WHERE tbl = %[1]d)", t.ID, literal(t.Name), blocks)
		}
	}
	tx.queue("CREATE OR REPLACE FUNCTION " + view + "(satchel_table bigint) RETURNS bigint " + definer + " AS " +
		literal("DECLARE satchel_id bigint;\nBEGIN\n"+body.String()+"RETURN NULL;\nEND"))
	// Replacing the view shuts out its readers, so its comment tells whether that is needed.
	query := "SELECT * FROM (SELECT name, " + view + "(tbl) AS id FROM (" + names + ") tables) ids WHERE id IS NOT NULL"
	comment := "The next key of each table. Version " + digest(query)
	row, err := tx.row("SELECT obj_description(to_regclass($1), 'pg_class')", view)
	if err != nil {
		return err
	}
	if text(row[0]) != comment {
		tx.queue("CREATE OR REPLACE VIEW "+view+" AS "+query, "COMMENT ON VIEW "+view+" IS "+literal(comment))
	}
	return tx.exec("GRANT EXECUTE ON FUNCTION "+view+" TO PUBLIC", "GRANT SELECT ON "+view+" TO PUBLIC")
}

// noteInserted has Commit move each block of a table past the keys in its log.
func (tx *transaction) noteInserted(c engine.Captured) error {
	tx.noteGiven()
	t, blocks := c.Table, tx.db.own("satchel_blocks")
	return tx.each(fmt.Sprintf(`
		SELECT (SELECT max(%[1]s::bigint) FROM %[2]s WHERE %[1]s::bigint >= b.next AND %[1]s::bigint < b.stop) FROM %[3]s b WHERE tbl = %[4]d`,
		logColumn(t.SerialColumn()), tx.db.own(logName(t.ID)), blocks, t.ID),
		func(row []any) error {
			if row[0] != nil {
				tx.settlements = append(tx.settlements,
					fmt.Sprintf("UPDATE %s SET next = %[2]d + 1 WHERE tbl = %d AND %[2]d >= next AND %[2]d < stop", blocks, row[0], t.ID))
			}
			return nil
		})
}

// noteGiven has Commit move each block past the keys that the view has given.
func (tx *transaction) noteGiven() {
	last := "pg_sequence_last_value(to_regclass(" + literal(quote(tx.db.home)+".satchel_counter_") + " || tbl))"
	statement := fmt.Sprintf("UPDATE %s SET next = least(%[2]s + 1, stop) WHERE next < stop AND next <= %[2]s", tx.db.own("satchel_blocks"), last)
	if !slices.Contains(tx.settlements, statement) {
		tx.settlements = append(tx.settlements, statement)
	}
}

// settle gives way if the hub has changed a block since the snapshot. The view
// does not depend on it, and the next cycle catches up.
func (tx *transaction) settle() error {
	if len(tx.settlements) == 0 {
		return nil
	}
	tx.queue("SAVEPOINT satchel_settle")
	err := tx.exec(tx.settlements...)
	if code(err) == serializationFailure {
		return tx.exec("ROLLBACK TO satchel_settle")
	}
	return err
}
