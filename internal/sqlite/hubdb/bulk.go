package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/schema"
	"github.com/satchel/satchel/internal/sqlite"
	"github.com/satchel/satchel/internal/sqltext"
	"github.com/satchel/satchel/txfile"
)

// A trigger more than doubles the cost of an insert. So a transaction that has
// made many drops the table's insert triggers, writes rows and log in sets, and
// puts the triggers back before it commits. No one else ever sees them gone.
//
// That is sound only while nothing but Write can insert: the database must have
// no trigger of the user's, and the triggers are back before the user's SQL runs.
// A savepoint may undo their return, so Write logs for itself from the first
// lifting on. An insert that is logged twice does no harm.

// liftAfter is the number of inserts that pay for a lifting.
const liftAfter = 200

type bulk struct {
	// inserts counts those since a table's triggers were last lifted or put back.
	inserts map[*schema.Table]int
	lifted  map[txfile.TableID]*lifting
	// barred is set once a trigger of the user's has been seen.
	barred bool
}

type lifting struct {
	table    *schema.Table
	triggers []sqlite.Trigger
	// down is set from a lifting until the triggers are next put back.
	down bool
}

// lift drops the triggers of the tables that have had many inserts. It does
// nothing within a savepoint, whose undoing would make SQLite read the schema again.
func (tx *transaction) lift() error {
	b := &tx.bulk
	if b.barred || tx.savepoints.open > tx.savepoints.lost || tx.mode != engine.Durable {
		return nil
	}
	for t, count := range b.inserts {
		if l := b.lifted[t.ID]; count < liftAfter || l != nil && (l.down || count < 10*liftAfter) {
			continue
		}
		triggers, err := tx.conn.Triggers()
		if err != nil {
			return err
		}
		prefix := triggerPrefix + logOwner(t.ID)
		l := &lifting{table: t, down: true}
		for _, trigger := range triggers {
			if b.barred = !strings.HasPrefix(trigger.Name, triggerPrefix); b.barred {
				return nil
			} else if trigger.Name == prefix+"_displace" || trigger.Name == prefix+"_insert" {
				l.triggers = append(l.triggers, trigger)
			}
		}
		if b.inserts[t] = 0; len(l.triggers) == 0 {
			continue // the table is not captured
		}
		if b.lifted == nil {
			b.lifted = map[txfile.TableID]*lifting{}
		}
		b.lifted[t.ID] = l
		for _, trigger := range l.triggers {
			if err := tx.conn.Script("DROP TRIGGER " + sqlite.Quote(trigger.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// restore puts back the triggers that are lifted, and does what they would have
// done to the hub's own key blocks.
func (tx *transaction) restore() error {
	for _, l := range tx.bulk.lifted {
		for _, trigger := range l.triggers {
			_, rest, _ := strings.Cut(trigger.SQL, "CREATE TRIGGER")
			if err := tx.conn.Script("CREATE TRIGGER IF NOT EXISTS" + rest); err != nil {
				return err
			}
			if !strings.Contains(rest, sqlite.AdvanceKey(l.table)) {
				continue
			}
			highest := fmt.Sprintf("SELECT max(t.%[1]s) FROM %[2]s t WHERE t.%[1]s >= satchel_blocks.next AND t.%[1]s < satchel_blocks.stop",
				sqlite.Quote(l.table.Columns[l.table.Key[0]].Name), sqlite.Quote(l.table.Name))
			if _, err := tx.conn.Exec("UPDATE satchel_blocks SET next = coalesce(("+highest+") + 1, next) WHERE tbl = ?", l.table.ID); err != nil {
				return err
			}
		}
		if l.down {
			l.down, tx.bulk.inserts[l.table] = false, 0
		}
	}
	return nil
}

// restoreFor is restore, unless the user's SQL is one query.
func (tx *transaction) restoreFor(sql string) error {
	if len(tx.bulk.lifted) == 0 || strings.HasPrefix(sql, "SELECT ") && (!strings.Contains(sql, ";") || len(sqltext.SQLite.Statements(sql)) == 1) {
		return nil
	}
	return tx.restore()
}

// write makes the changes. Inserts into lifted tables go ahead of the plain
// updates among them, which cannot change the outcome of any that succeeds.
func (tx *transaction) write(writes []engine.Write) error {
	b := &tx.bulk
	if b.inserts == nil {
		b.inserts = map[*schema.Table]int{}
	}
	var sets [][]engine.Write
	var updates []engine.Write
	flush := func() error {
		for len(sets) > 0 {
			// A table goes after those that it refers to, unless they go round in a circle.
			at := max(slices.IndexFunc(sets, func(set []engine.Write) bool { return !refersTo(set[0].Table, sets) }), 0)
			if err := tx.insertSet(sets[at]); err != nil {
				return err
			}
			sets = slices.Delete(sets, at, at+1)
		}
		err := tx.conn.Write(updates)
		updates = updates[:0]
		return err
	}
	for i, w := range writes {
		if w.Op == txfile.Insert {
			b.inserts[w.Table]++
		}
		switch {
		case w.Op == txfile.Insert && b.lifted[w.Table.ID] != nil:
			at := slices.IndexFunc(sets, func(set []engine.Write) bool { return set[0].Table == w.Table && slices.Equal(set[0].Columns, w.Columns) })
			if at < 0 {
				at, sets = len(sets), append(sets, nil)
			}
			sets[at] = append(sets[at], w)
		case len(sets) > 0 && isPlain(w):
			updates = append(updates, w)
		default:
			if len(sets) > 0 {
				if err := flush(); err != nil {
					return err
				}
			}
			if err := tx.conn.Write(writes[i : i+1]); err != nil {
				return err
			}
		}
	}
	return flush()
}

// isPlain reports whether a write is an update that sets off no foreign key's action.
func isPlain(w engine.Write) bool {
	t := w.Table
	return w.Op == txfile.Update && !slices.ContainsFunc(w.Columns, func(column int) bool {
		return slices.Contains(t.Key, column) || slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
			return index.Unique && slices.ContainsFunc(index.Terms, func(term schema.Term) bool {
				at := t.Column(term.Column)
				return at < 0 || at == column || t.Columns[at].Generated
			})
		})
	})
}

// refersTo reports whether a table refers to another one of the sets.
func refersTo(t *schema.Table, sets [][]engine.Write) bool {
	return slices.ContainsFunc(sets, func(set []engine.Write) bool {
		parent := set[0].Table
		return parent != t && slices.ContainsFunc(t.References, func(r schema.Reference) bool { return strings.EqualFold(r.Table, parent.Name) })
	})
}

// insertSet writes inserts of one shape, and their entries.
func (tx *transaction) insertSet(set []engine.Write) error {
	if err := tx.conn.InsertAll(set); err != nil {
		return err
	}
	t := set[0].Table
	keys := make([]any, 0, len(set)*len(t.Key))
	for _, w := range set {
		for _, column := range t.Key {
			keys = append(keys, w.Values[slices.Index(w.Columns, column)])
		}
	}
	before := fmt.Sprintf("INSERT INTO %s (op, writer, mask, %s) SELECT %s, (SELECT node FROM satchel_writer), %s, * FROM (",
		logName(t.ID), strings.Join(mapped(t.Key, func(i int) string { return logColumn(t, i) }), ", "), opCode(txfile.Insert), every)
	return tx.conn.InsertValues(before, ")", len(t.Key), keys)
}
