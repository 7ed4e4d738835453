package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// A trigger more than doubles the cost of a write. So a transaction that has
// made many drops the table's insert and update triggers, writes the log itself,
// in sets, and puts the triggers back before it commits. No one else ever sees
// them gone.
//
// That is sound only while nothing but Write makes such changes: the database must
// have no trigger of the user's, and the triggers are back before the user's SQL
// runs. A savepoint may undo their return, so Write logs for itself from the first
// suspension on. A change that is logged twice does no harm.

// suspendAfter is the number of writes that pay for suspending a table's triggers.
const suspendAfter = 200

// suspendTogether is how many times fewer writes pay where another table's triggers go anyway: much of the
// price is that SQLite then compiles every statement anew.
const suspendTogether = 10

// bulkWrites is what a transaction knows for suspending triggers.
type bulkWrites struct {
	// writes counts each table's writes since its triggers were last dropped or put back.
	writes map[*schema.Table]int
	// suspended has the tables whose triggers have been dropped at any time in the transaction.
	suspended map[txfile.TableID]*suspension
	// hasUserTriggers is set once a trigger of the user's has been seen.
	hasUserTriggers bool
	// updates and values are reused, to save allocations.
	updates []engine.Write
	values  []any
}

// suspension is the triggers that one table does without.
type suspension struct {
	table    *schema.Table
	triggers []sqlite.Trigger
	// logged lists the columns whose old values the log has, if the update trigger is among them.
	logged []int
	// dropped is set while the triggers are dropped.
	dropped bool
}

// suspendTriggers drops the triggers of the tables that have had many writes. It does
// nothing within a savepoint, whose undoing would make SQLite read the schema again.
func (tx *transaction) suspendTriggers() error {
	b := &tx.bulk
	if b.hasUserTriggers || tx.savepoints.open > tx.savepoints.lost || tx.mode != engine.ReadWrite {
		return nil
	}
	for _, t := range b.dueTables() {
		b.writes[t] = 0
		l, err := tx.findSuspension(t)
		if err != nil {
			return err
		}
		if b.hasUserTriggers {
			return nil
		}
		if len(l.triggers) == 0 {
			continue // the table is not captured
		}
		if b.suspended == nil {
			b.suspended = map[txfile.TableID]*suspension{}
		}
		b.suspended[t.ID] = l
		for _, trigger := range l.triggers {
			if err := tx.conn.Script("DROP TRIGGER " + sqlite.Quote(trigger.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// dueTables returns the tables whose triggers are to be dropped now.
func (b *bulkWrites) dueTables() (tables []*schema.Table) {
	anyDue := false
	for t, count := range b.writes {
		anyDue = anyDue || b.due(t, count)
		if b.due(t, suspendTogether*count) {
			tables = append(tables, t)
		}
	}
	if !anyDue {
		return nil
	}
	return tables
}

// due reports whether so many writes pay for dropping a table's triggers. Doing so again takes ten times as many.
func (b *bulkWrites) due(t *schema.Table, writes int) bool {
	earlier := b.suspended[t.ID]
	if earlier == nil {
		return writes >= suspendAfter
	}
	return !earlier.dropped && writes >= 10*suspendAfter
}

// findSuspension finds the triggers that a table can do without. It keeps its update
// trigger if a foreign key's action may update it.
func (tx *transaction) findSuspension(t *schema.Table) (*suspension, error) {
	actions, err := tx.conn.Int(`SELECT count(*) FROM pragma_foreign_key_list(?)
		WHERE on_update NOT IN ('NO ACTION', 'RESTRICT') OR on_delete LIKE 'SET%'`, t.Name)
	if err != nil {
		return nil, err
	}
	inLog, err := tx.logColumns(t.ID)
	if err != nil {
		return nil, err
	}
	l := &suspension{table: t, dropped: true}
	events := []string{"_displace", "_insert"}
	if actions == 0 {
		events = append(events, "_update")
		for i := range t.Columns {
			if inLog[logColumn(t, i)] {
				l.logged = append(l.logged, i)
			}
		}
	}
	triggers, err := tx.conn.Triggers()
	if err != nil {
		return nil, err
	}
	for _, trigger := range triggers {
		tx.bulk.hasUserTriggers = tx.bulk.hasUserTriggers || !strings.HasPrefix(trigger.Name, triggerPrefix)
		event, ours := strings.CutPrefix(trigger.Name, triggerPrefix+logOwner(t.ID))
		if ours && slices.Contains(events, event) {
			l.triggers = append(l.triggers, trigger)
		}
	}
	return l, nil
}

// resumeTriggers puts back the triggers that are suspended, and does what they would have
// done to the hub's own key blocks.
func (tx *transaction) resumeTriggers() error {
	for _, l := range tx.bulk.suspended {
		for _, trigger := range l.triggers {
			_, rest, _ := strings.Cut(trigger.SQL, "CREATE TRIGGER")
			if err := tx.conn.Script("CREATE TRIGGER IF NOT EXISTS" + rest); err != nil {
				return err
			}
			if !strings.Contains(rest, sqlite.AdvanceKey(l.table)) {
				continue
			}
			if err := tx.advanceBlocks(l.table); err != nil {
				return err
			}
		}
		if l.dropped {
			l.dropped = false
			tx.bulk.writes[l.table] = 0
		}
	}
	return nil
}

// advanceBlocks moves each of the hub's key blocks for t past the highest key that t has in it.
func (tx *transaction) advanceBlocks(t *schema.Table) error {
	const highest = "SELECT max(t.%[1]s) FROM %[2]s t " +
		"WHERE t.%[1]s >= satchel_blocks.next AND t.%[1]s < satchel_blocks.stop"
	query := fmt.Sprintf(highest, sqlite.Quote(t.SerialColumn().Name), sqlite.Quote(t.Name))
	_, err := tx.conn.Exec("UPDATE satchel_blocks SET next = coalesce(("+query+") + 1, next) WHERE tbl = ?", t.ID)
	return err
}

// isQuery reports whether the user's SQL is plainly one query.
func isQuery(sql string) bool {
	return strings.HasPrefix(sql, "SELECT ") &&
		(!strings.Contains(sql, ";") || len(sqltext.SQLite.Statements(sql)) == 1)
}
