package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// A signal is a row of the log that describes the changes after it. It has the kind signalled,
// and one of these values in its first slot.
const (
	// From here on, the table's inserts name their keys, or leave the choice to SQLite. Only a
	// switch between the two is logged. satchel_choosing has the tables that now do the latter.
	keysNamed = iota
	keysChosen
	// A row is about to be deleted, and the actions of the foreign keys to it are about to run.
	deleting
	// A row is about to be deleted. The next slots hold the name and the value of a column of
	// the node's own, and then the row's key.
	ownValue
	// The writing of a row begins, or has ended with all its triggers. The next slot holds the op.
	// See capture_brackets.go.
	opened
	closed
)

// signalTriggers returns the triggers that write the signals of a table, other than its brackets.
// own has the indexes in local of the node's own columns.
func (l *logLayout) signalTriggers(s *schema.NodeSchema, local *schema.Table, own []int) (triggers []captureTrigger) {
	if local.RowID {
		triggers = append(triggers, l.keyChoiceTrigger())
	}
	var beforeDelete []string
	if slices.ContainsFunc(cascadingLinks(s), func(link schema.Link) bool { return link.Parent.ID == l.table.ID }) {
		beforeDelete = append(beforeDelete, l.logSignal(fmt.Sprint(deleting)))
	}
	for _, name := range local.Names(own) {
		values := []string{fmt.Sprint(ownValue), sqlite.Literal(name), ownValueOfOldRow(local, name)}
		key := l.slotValues(local, "old")[:l.keys]
		beforeDelete = append(beforeDelete, l.logSignal(append(values, key...)...))
	}
	if beforeDelete != nil {
		triggers = append(triggers, l.signalTrigger("note_delete", "BEFORE DELETE", "", beforeDelete...))
	}
	return triggers
}

// keyChoiceTrigger returns the trigger that signals keysNamed and keysChosen.
func (l *logLayout) keyChoiceTrigger() captureTrigger {
	// Before an insert, a rowid that SQLite has yet to choose is -1.
	chosen := "(new." + sqlite.Quote(l.table.Columns[l.table.Key[0]].Name) + " = -1)"
	isSwitch := fmt.Sprintf("%s <> EXISTS (SELECT 1 FROM satchel_choosing WHERE tbl = %d)", chosen, l.table.ID)
	return l.signalTrigger("choice", "BEFORE INSERT", isSwitch,
		l.logSignal(chosen),
		fmt.Sprintf("DELETE FROM satchel_choosing WHERE tbl = %d", l.table.ID),
		fmt.Sprintf("INSERT INTO satchel_choosing SELECT %d WHERE %s", l.table.ID, chosen))
}

func (l *logLayout) signalTrigger(role, event, when string, statements ...string) captureTrigger {
	o := newTrigger(triggerName(l.table.ID, role), event, l.table.Name, when, statements...)
	return captureTrigger{object: o, onlySignals: true}
}

// logSignal returns the statement that logs a signal with these slots.
func (l *logLayout) logSignal(values ...string) string {
	return logRow(l.whatOf(signalled), values, "")
}

// ownValueOfOldRow returns SQL that reads a column of the node's own. Unlike old.name it lets the
// application drop that column, since the name then finds the outer NULL.
func ownValueOfOldRow(local *schema.Table, name string) string {
	var same []string
	for _, c := range local.Key {
		column := sqlite.Quote(local.Columns[c].Name)
		same = append(same, column+" IS old."+column+sqlite.Collate(local.Columns[c].Collation))
	}
	return fmt.Sprintf("(SELECT (SELECT %[1]s FROM %[2]s AS satchel_row WHERE %[3]s) FROM (SELECT NULL AS %[1]s))",
		sqlite.Quote(name), sqlite.Quote(local.Name), strings.Join(same, " AND "))
}

// renamedOwnColumns returns the new names of the node's own columns that have been renamed since
// a table's note_delete trigger was made. SQLite rewrites the name that ownValueOfOldRow
// selects, and not the literal before it.
func renamedOwnColumns(trigger string) map[string]string {
	renamed := map[string]string{}
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(trigger))
	for i := 0; i+6 < len(tokens); i++ {
		// The tokens are: 'name' , ( SELECT ( SELECT "name"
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

// cascadingLinks returns the foreign keys that have an ON DELETE action.
func cascadingLinks(s *schema.NodeSchema) []schema.Link {
	return slices.DeleteFunc(schema.Links(s.Tables), func(l schema.Link) bool { return !l.Cascades() })
}
