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

// giveFromBlock is the PL/pgSQL that gives the next key of a table which has a counter. It leaves
// its block by an error, which releases the lock at once, and does not take back the counter.
// A read-only transaction gets the key without moving the counter.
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

// installNextID makes the view satchel_next_id, and the function of the same name that it calls.
func (tx *transaction) installNextID(c engine.Capture) error {
	view, blocks := tx.db.ownName("satchel_next_id"), tx.db.ownName("satchel_blocks")
	var body strings.Builder
	tables := "SELECT DISTINCT tbl, name FROM " + blocks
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
		if sequence == "" {
			counter := tx.db.ownName(counterName(t.ID))
			tx.session.queue("CREATE SEQUENCE IF NOT EXISTS " + counter + " MINVALUE 0")
			fmt.Fprintf(&body, giveFromBlock,
				tx.db.lockKey(counter), counter, quote(t.SerialColumn().Name), qualified(t), blocks, literal(counter))
		} else {
			fmt.Fprintf(&body, " RETURN nextval(%s::text);", literal(sequence))
		}
		body.WriteString("\nEND IF;\n")
		if sequence != "" && captured.Leased {
			const unlessListed = " UNION ALL SELECT %[1]d, %[2]s WHERE NOT EXISTS (SELECT FROM %[3]s WHERE tbl = %[1]d)"
			tables += fmt.Sprintf(unlessListed, t.ID, literal(t.Name), blocks)
		}
	}
	source := "DECLARE satchel_id bigint;\nBEGIN\n" + body.String() + "RETURN NULL;\nEND"
	tx.session.queue("CREATE OR REPLACE FUNCTION " + view + "(satchel_table bigint) RETURNS bigint " + definer +
		" AS " + literal(source))
	query := "SELECT * FROM (SELECT name, " + view + "(tbl) AS id FROM (" + tables + ") tables) ids " +
		"WHERE id IS NOT NULL"
	if err := tx.replaceNextIDView(view, query); err != nil {
		return err
	}
	return tx.session.exec("GRANT EXECUTE ON FUNCTION "+view+" TO PUBLIC", "GRANT SELECT ON "+view+" TO PUBLIC")
}

// replaceNextIDView gives the view a query. Replacing a view shuts out its readers, so its
// comment tells whether that is needed.
func (tx *transaction) replaceNextIDView(view, query string) error {
	comment := "The next key of each table. Version " + digest(query)
	present, err := tx.commentOn(view)
	if err != nil {
		return err
	}
	if present != comment {
		tx.session.queue("CREATE OR REPLACE VIEW " + view + " AS " + query)
		tx.session.queue("COMMENT ON VIEW " + view + " IS " + literal(comment))
	}
	return nil
}

// noteInsertedKeys has Commit move each block of a table past the keys in its log.
func (tx *transaction) noteInsertedKeys(c engine.Captured) error {
	const (
		highestOfEach = `SELECT (SELECT max(%[1]s::bigint) FROM %[2]s
			WHERE %[1]s::bigint >= b.next AND %[1]s::bigint < b.stop) FROM %[3]s b WHERE tbl = %[4]d`
		movePast = "UPDATE %s SET next = %[2]d + 1 WHERE tbl = %d AND %[2]d >= next AND %[2]d < stop"
	)
	tx.noteGivenKeys()
	t := c.Table
	blocks := tx.db.ownName("satchel_blocks")
	query := fmt.Sprintf(highestOfEach, logColumn(t.SerialColumn()), tx.db.ownName(logName(t.ID)), blocks, t.ID)
	return tx.session.eachRow(query, func(row []any) error {
		if highest := row[0]; highest != nil {
			tx.blockUpdates = append(tx.blockUpdates, fmt.Sprintf(movePast, blocks, highest, t.ID))
		}
		return nil
	})
}

// noteGivenKeys has Commit move each block past the keys that the view has given.
func (tx *transaction) noteGivenKeys() {
	const movePast = "UPDATE %s SET next = least(%[2]s + 1, stop) WHERE next < stop AND next <= %[2]s"
	counter := literal(quote(tx.db.namespace)+".satchel_counter_") + " || tbl"
	last := "pg_sequence_last_value(to_regclass(" + counter + "))"
	update := fmt.Sprintf(movePast, tx.db.ownName("satchel_blocks"), last)
	if !slices.Contains(tx.blockUpdates, update) {
		tx.blockUpdates = append(tx.blockUpdates, update)
	}
}

// advanceBlocks runs the blockUpdates. It gives up if the hub has changed a block since the
// snapshot: the view does not depend on them, and the next cycle catches up.
func (tx *transaction) advanceBlocks() error {
	if len(tx.blockUpdates) == 0 {
		return nil
	}
	tx.session.queue("SAVEPOINT satchel_blocks")
	err := tx.session.exec(tx.blockUpdates...)
	if sqlState(err) == serializationFailure {
		return tx.session.exec("ROLLBACK TO satchel_blocks")
	}
	return err
}
