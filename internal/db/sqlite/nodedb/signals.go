package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/txfile"
)

// A signal is a row of the log that tells of the changes after it. It has the
// kind signalled, and one of these in its first slot.
const (
	// From here on, the table's inserts name their keys, or leave them to SQLite.
	// Only a switch is logged. satchel_choosing has the tables that now do the latter.
	keysNamed = iota
	keysChosen
	// A row is about to be deleted, and its foreign keys' actions to run.
	deleting
	// The next slots hold the name and value of a column of the node's own, and the
	// key of its row, which is about to be deleted.
	ownValue
	// The writing of a row begins, or has ended with all its triggers. The next slot holds the op.
	opened
	closed
)

// signalTriggers returns the triggers that write the signals of a table.
func (s *shape) signalTriggers(node *schema.Node, local *schema.Table, own []int) (triggers []trigger) {
	add := func(role, event string, statements ...string) {
		name := triggerName(s.table.ID, role)
		triggers = append(triggers, trigger{object: newTrigger(name, event, s.table.Name, statements...), signals: true})
	}
	signal := func(values ...string) string { return logRow(s.what(signalled), values, "") }
	if local.RowID {
		// Before an insert, a rowid that SQLite has yet to choose is -1.
		chosen := "(new." + sqlite.Quote(s.table.Columns[s.table.Key[0]].Name) + " = -1)"
		switches := fmt.Sprintf("%s <> EXISTS (SELECT 1 FROM satchel_choosing WHERE tbl = %d)", chosen, s.table.ID)
		add("choice", "BEFORE INSERT", signal(chosen),
			fmt.Sprintf("DELETE FROM satchel_choosing WHERE tbl = %d", s.table.ID),
			fmt.Sprintf("INSERT INTO satchel_choosing SELECT %d WHERE %s", s.table.ID, chosen))
		triggers[0].sql = strings.Replace(triggers[0].sql, triggerBegin, " WHEN "+switches+triggerBegin, 1)
	}
	var statements []string
	if slices.ContainsFunc(cascades(node), func(l schema.Link) bool { return l.Parent.ID == s.table.ID }) {
		statements = append(statements, signal(fmt.Sprint(deleting)))
	}
	for _, name := range local.Names(own) {
		values := []string{fmt.Sprint(ownValue), sqlite.Literal(name), s.ownValueOfOldRow(local, name)}
		statements = append(statements, signal(append(values, s.values(local, "old")[:s.keys]...)...))
	}
	if statements != nil {
		add("note_delete", "BEFORE DELETE", statements...)
	}
	return triggers
}

// ownValueOfOldRow reads a column of the node's own. Unlike old.name it lets the
// application drop that column, since the name then finds the outer NULL.
func (s *shape) ownValueOfOldRow(local *schema.Table, name string) string {
	var same []string
	for _, c := range local.Key {
		column := sqlite.Quote(local.Columns[c].Name)
		same = append(same, column+" IS old."+column+sqlite.Collate(local.Columns[c].Collation))
	}
	return fmt.Sprintf("(SELECT (SELECT %[1]s FROM %[2]s AS satchel_row WHERE %[3]s) FROM (SELECT NULL AS %[1]s))",
		sqlite.Quote(name), sqlite.Quote(local.Name), strings.Join(same, " AND "))
}

// renamedOwn returns the new names of the node's own columns that have been renamed since
// a table's note_delete trigger was made. SQLite rewrites the name that ownValueOfOldRow
// selects, and not the literal before it.
func renamedOwn(trigger string) map[string]string {
	renamed := map[string]string{}
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(trigger))
	for i := 0; i+6 < len(tokens); i++ {
		literal, selected := tokens[i], tokens[i+6]
		if literal.Kind != sqltext.String || !tokens[i+3].Is("SELECT") || !tokens[i+5].Is("SELECT") {
			continue
		}
		if literal.Text != sqlite.Literal(selected.Name()) {
			renamed[literal.Name()] = selected.Name()
		}
	}
	return renamed
}

// cascades returns the foreign keys that have an ON DELETE action.
func cascades(s *schema.Node) []schema.Link {
	return slices.DeleteFunc(schema.Links(s.Tables), func(l schema.Link) bool { return !l.Cascades() })
}

// causes follows the log to tell how each change came about.
type causes struct {
	// cascades is by the child's table. It is empty if the triggers wrote no signals.
	cascades map[txfile.TableID][]schema.Link
	choosing map[txfile.TableID]bool
	// signals is set if the triggers wrote them, and deleted has the tables that have lost
	// a row in this transaction.
	signals bool
	deleted map[txfile.TableID]bool
	// deleting counts a table's deletes that have begun and not ended, and evicting
	// is set while a REPLACE may be deleting its rows.
	deleting map[txfile.TableID]int
	evicting map[txfile.TableID]bool
}

func newCauses(s *schema.Node, signals bool) *causes {
	c := &causes{
		cascades: map[txfile.TableID][]schema.Link{}, choosing: map[txfile.TableID]bool{},
		deleting: map[txfile.TableID]int{}, evicting: map[txfile.TableID]bool{},
		signals: signals, deleted: map[txfile.TableID]bool{},
	}
	if signals {
		for _, l := range cascades(s) {
			c.cascades[l.Child.ID] = append(c.cascades[l.Child.ID], l)
		}
	}
	return c
}

func (c *causes) signal(table txfile.TableID, signal int64) {
	if signal == deleting {
		c.deleting[table]++
	} else {
		c.choosing[table] = signal == keysChosen
	}
}

// endTransaction forgets the deletes that a trigger kept from ending.
func (c *causes) endTransaction() {
	clear(c.deleting)
	clear(c.evicting)
	clear(c.deleted)
}

// explain fills in how an event came about.
func (c *causes) explain(k kind, e *event) {
	table := e.shape.table.ID
	switch k {
	case inserted:
		e.chosen = c.choosing[table] && e.after[0] != int64(-1)
		e.named = c.signals && c.deleted[table] && !e.chosen
		delete(c.evicting, table)
	case evictedByInsert, evictedByUpdate:
		c.evicting[table], c.deleted[table] = true, true
	case deleted:
		c.deleted[table] = true
		c.deleting[table] = max(c.deleting[table]-1, 0)
		e.deliberate = len(c.cascades[table]) > 0 && !c.cascading(table)
	case updated:
		e.deliberate = slices.ContainsFunc(c.cascades[table], e.resets) && !c.cascading(table)
	}
}

// cascading reports whether a row that the table may refer to is being deleted.
func (c *causes) cascading(table txfile.TableID) bool {
	return slices.ContainsFunc(c.cascades[table], func(l schema.Link) bool {
		return c.deleting[l.Parent.ID] > 0 || c.evicting[l.Parent.ID]
	})
}

// resets reports whether an update does what the link's ON DELETE SET NULL or SET
// DEFAULT would, and what its ON UPDATE action cannot have done.
func (e *event) resets(l schema.Link) bool {
	if l.OnDelete == "CASCADE" || strings.HasPrefix(l.OnUpdate, "SET") {
		return false
	}
	return slices.ContainsFunc(l.Columns, func(column int) bool {
		slot := slices.Index(e.shape.slots, column)
		return slot >= 0 && e.changes(slot) && (e.after[slot] == nil || l.OnUpdate != "CASCADE")
	})
}
