package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// triggerRoles end the names of all the triggers that a table may have.
var triggerRoles = [...]string{
	"note_insert", "note_update", "insert", "update", "delete", "choice", "note_delete",
	openRole + "insert", openRole + "update", openRole + "delete",
	closeRole + "insert", closeRole + "update", closeRole + "delete",
}

func triggerName(table txfile.TableID, role string) string {
	return fmt.Sprintf("satchel_log_%d_%s", table, role)
}

// captureTrigger is one of the triggers that write the log.
type captureTrigger struct {
	object object
	// notes has the statements of a BEFORE trigger that note a row, one for each unique index.
	notes []string
	// onlySignals is set if the trigger logs no change, so that its loss is no lapse.
	onlySignals bool
}

// newTrigger returns a trigger that runs the statements. when may be empty.
func newTrigger(name, event, table, when string, statements ...string) object {
	sql := sqlite.CreateTrigger(name, event, table, when, strings.Join(statements, ";\n"))
	return object{kind: "trigger", name: name, table: table, sql: sql}
}

// fixedObjects returns the views and triggers that no schema affects.
func fixedObjects() []object {
	return []object{
		{"view", "satchel_next_id", "satchel_next_id", sqlite.NextIDView},
		{"view", "satchel_begin", "satchel_begin", "CREATE VIEW satchel_begin(label) AS SELECT NULL WHERE 0"},
		newTrigger("satchel_log_begin", "INSTEAD OF INSERT", "satchel_begin", "",
			logRow(int64(began), []string{"CAST(new.label AS TEXT)", catalogMark}, "")),
		newTrigger("satchel_log_request", "AFTER INSERT", "satchel_requests", "",
			logRow(requestLayout.whatOf(inserted), []string{"new.id", "new.name", "new.args"}, "")),
	}
}

// These are SQL for the tag and the total of a row of the log.
const (
	timedTag = "julianday() * 864e5 << 32 | (random() & 0xffffffff)"
	// printf() is NULL in every SQLite, except where Satchel's extension has it give the mark of the commit.
	loggedTotal = "ifnull(printf(), total_changes())"
	// stamp is both. Triggers of version 1 wrote oldStamp.
	stamp    = timedTag + ", " + loggedTotal
	oldStamp = "random() >> 32, total_changes()"
)

// withPresentStamp returns a trigger's SQL as if it wrote the present kind of tag and total.
func withPresentStamp(sql string) string { return strings.ReplaceAll(sql, oldStamp, stamp) }

// logRow returns the statement that logs the values. With a source, it logs them for the row that
// the source finds. That must be at most one, since two would hide a rise of total_changes().
func logRow(what int64, values []string, source string) string {
	insert := "INSERT INTO satchel_log (what, tag, total" + slotList(len(values)) + ") "
	list := fmt.Sprintf("%d, %s, %s", what, stamp, strings.Join(values, ", "))
	if source == "" {
		return insert + "VALUES (" + list + ")"
	}
	return insert + "SELECT " + list + " FROM " + source
}

// loggingTriggers returns the triggers that log the table's changes. local is the table as it is at this node.
func (l *logLayout) loggingTriggers(local *schema.Table, leased bool) []captureTrigger {
	var triggers []captureTrigger
	add := func(role, event string, notes []string, statements ...string) {
		o := newTrigger(triggerName(l.table.ID, role), event, l.table.Name, "", slices.Concat(notes, statements)...)
		triggers = append(triggers, captureTrigger{object: o, notes: notes})
	}
	var advanceKey []string
	if leased {
		advanceKey = []string{sqlite.AdvanceKey(l.table)}
	}
	ofUnique := "UPDATE OF " + strings.Join(uniqueColumns(local), ", ")
	logInsert := logRow(l.whatOf(inserted), l.slotValues(local, "new"), "")

	add("note_insert", "BEFORE INSERT", l.notes(local, notedByInsert))
	add("note_update", "BEFORE "+ofUnique, l.notes(local, notedByUpdate), advanceKey...)
	add("insert", "AFTER INSERT", nil, append(advanceKey, logInsert)...)
	add("update", "AFTER UPDATE", nil, logRow(l.whatOf(updated), l.updateValues(local), ""))
	add("delete", "AFTER DELETE", nil, logRow(l.whatOf(deleted), l.slotValues(local, "old"), ""))
	return triggers
}

// notes returns the statements that log the rows which OR REPLACE would delete.
func (l *logLayout) notes(local *schema.Table, k logKind) (statements []string) {
	table := sqlite.Quote(local.Name)
	for _, condition := range sqlite.AtRisk(local, k == notedByUpdate) {
		statements = append(statements, logRow(l.whatOf(k), l.slotValues(local, table), table+" WHERE "+condition))
	}
	return statements
}

// slotValues returns an expression for each slot, over the row of that name.
func (l *logLayout) slotValues(local *schema.Table, row string) []string {
	values := make([]string, len(l.slots))
	for i, c := range l.slots {
		switch rowid := sqlite.RowIDName(local); {
		case c != rowidSlot:
			values[i] = row + "." + sqlite.Quote(l.table.Columns[c].Name)
		case rowid == "":
			values[i] = "NULL"
		default:
			keyHasNull := strings.Join(values[:i], " IS NULL OR ") + " IS NULL"
			values[i] = "CASE WHEN " + keyHasNull + " THEN " + row + "." + rowid + " END"
		}
	}
	return values
}

// updateValues returns expressions for the old slots and then the new. A column that may be
// large is NULL in both unless it changed. A number costs less to copy than to test.
func (l *logLayout) updateValues(local *schema.Table) []string {
	values := append(l.slotValues(local, "old"), l.slotValues(local, "new")...)
	for i := l.identity; i < len(l.slots); i++ {
		c := &local.Columns[local.Column(l.table.Columns[l.slots[i]].Name)]
		if c.Affinity == value.Integer || c.Affinity == value.Real {
			continue
		}
		for _, slot := range []int{i, i + len(l.slots)} {
			values[slot] = "CASE WHEN " + sqlite.Changed(c) + " THEN " + values[slot] + " END"
		}
	}
	return values
}

// uniqueColumns returns, quoted, every name by which an UPDATE can bring a row
// into conflict with another.
func uniqueColumns(t *schema.Table) []string {
	columns := sqlite.UniqueColumns(t)
	var names []string
	for i := 0; i < len(columns); i++ {
		c := &t.Columns[columns[i]]
		if name := sqlite.Quote(c.Name); !slices.Contains(names, name) {
			names = append(names, name)
			columns = append(columns, sqlite.Mentioned(t, c.Expression)...)
		}
	}
	return append(names, sqlite.UsableRowIDNames(t)...)
}

// isCoveredBy reports whether an installed trigger logs all that t would. One that also notes
// rows by an index which has since been dropped has missed nothing.
func (t captureTrigger) isCoveredBy(installed object) bool {
	sql := withPresentStamp(installed.sql)
	if sql == t.object.sql || t.onlySignals {
		return true
	}
	if t.notes == nil || !strings.Contains(sql, " ON "+sqlite.Quote(t.object.table)+" BEGIN\n") {
		return false
	}
	// Release 1 kept an index's double-quoted strings.
	unifyQuotes := strings.NewReplacer("'", `"`).Replace
	isMissing := func(note string) bool { return !strings.Contains(unifyQuotes(sql), unifyQuotes(note)+";") }
	return !slices.ContainsFunc(t.notes, isMissing)
}

// blobGuard returns the index that refuses incremental blob writes to a table.
// It has no SQL if the table needs none.
func blobGuard(t, local *schema.Table) object {
	name := blobGuardName(t)
	sent := func(column int) bool { return t.Column(local.Columns[column].Name) >= 0 }
	return object{"index", name, t.Name, sqlite.BlobGuard(name, local, sent)}
}

func blobGuardName(t *schema.Table) string { return fmt.Sprintf("satchel_guard_%d", t.ID) }
