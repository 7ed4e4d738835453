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

// triggerRoles end the names of a table's triggers.
var triggerRoles = [...]string{
	"note_insert", "note_update", "insert", "update", "delete", "choice", "note_delete",
	openRole + "insert", openRole + "update", openRole + "delete",
	closeRole + "insert", closeRole + "update", closeRole + "delete",
}

func triggerName(table txfile.TableID, role string) string {
	return fmt.Sprintf("satchel_log_%d_%s", table, role)
}

// trigger is one of the triggers that write the log.
type trigger struct {
	object
	// notes holds the statements of a BEFORE trigger, one for each unique index.
	notes []string
	// signals is set if no change goes unlogged without it.
	signals bool
}

func newTrigger(name, event, table string, statements ...string) object {
	return object{"trigger", name, table,
		"CREATE TRIGGER " + name + " " + event + " ON " + sqlite.Quote(table) + triggerBegin + strings.Join(statements, ";\n") + ";\nEND"}
}

const triggerBegin = " BEGIN\n"

// fixtures returns the views and triggers that no schema affects.
func fixtures() []object {
	return []object{
		{"view", "satchel_next_id", "satchel_next_id", sqlite.NextIDView},
		{"view", "satchel_begin", "satchel_begin", "CREATE VIEW satchel_begin(label) AS SELECT NULL WHERE 0"},
		newTrigger("satchel_log_begin", "INSTEAD OF INSERT", "satchel_begin",
			logRow(int64(began), []string{"CAST(new.label AS TEXT)", catalogMark}, "")),
		newTrigger("satchel_log_request", "AFTER INSERT", "satchel_requests",
			logRow(requestShape.what(inserted), []string{"new.id", "new.name", "new.args"}, "")),
	}
}

// newTag is SQL for the tag of a row of the log. In version 1 it was untimedTag.
const (
	newTag     = "julianday() * 864e5 << 32 | (random() & 0xffffffff)"
	untimedTag = "random() >> 32"
)

// timed returns a trigger's SQL as if it wrote the present kind of tag.
func timed(sql string) string { return strings.ReplaceAll(sql, untimedTag, newTag) }

// logRow returns the statement that logs the values, or those of the row that
// source finds. Finding two would hide a rise of total_changes().
func logRow(what int64, values []string, source string) string {
	insert := "INSERT INTO satchel_log (what, tag, total" + slotList(len(values)) + ") "
	list := fmt.Sprintf("%d, %s, total_changes(), %s", what, newTag, strings.Join(values, ", "))
	if source == "" {
		return insert + "VALUES (" + list + ")"
	}
	return insert + "SELECT " + list + " FROM " + source
}

// triggers returns what captures the table, which at this node is as local describes.
func (s *shape) triggers(local *schema.Table, leased bool) []trigger {
	var triggers []trigger
	add := func(event string, notes []string, statements ...string) {
		name := triggerName(s.table.ID, triggerRoles[len(triggers)])
		o := newTrigger(name, event, s.table.Name, slices.Concat(notes, statements)...)
		triggers = append(triggers, trigger{object: o, notes: notes})
	}
	notes := func(k kind) (statements []string) {
		table := sqlite.Quote(local.Name)
		for _, condition := range sqlite.AtRisk(local, k == notedByUpdate) {
			statements = append(statements, logRow(s.what(k), s.values(local, table), table+" WHERE "+condition))
		}
		return statements
	}
	var advance []string
	if leased {
		advance = []string{sqlite.AdvanceKey(s.table)}
	}
	add("BEFORE INSERT", notes(notedByInsert))
	add("BEFORE UPDATE OF "+strings.Join(uniqueColumns(local), ", "), notes(notedByUpdate), advance...)
	add("AFTER INSERT", nil, append(advance, logRow(s.what(inserted), s.values(local, "new"), ""))...)
	add("AFTER UPDATE", nil, logRow(s.what(updated), s.differences(local), ""))
	add("AFTER DELETE", nil, logRow(s.what(deleted), s.values(local, "old"), ""))
	return triggers
}

// values returns an expression for each slot, over the row of that name.
func (s *shape) values(local *schema.Table, row string) []string {
	values := make([]string, len(s.slots))
	for i, c := range s.slots {
		switch rowid := sqlite.RowIDName(local); {
		case c != rowidSlot:
			values[i] = row + "." + sqlite.Quote(s.table.Columns[c].Name)
		case rowid == "":
			values[i] = "NULL"
		default:
			values[i] = "CASE WHEN " + strings.Join(values[:i], " IS NULL OR ") + " IS NULL THEN " + row + "." + rowid + " END"
		}
	}
	return values
}

// differences returns the old slots and then the new. A column that may be
// large is NULL in both unless it changed; a number costs less to copy than to test.
func (s *shape) differences(local *schema.Table) []string {
	values := append(s.values(local, "old"), s.values(local, "new")...)
	for i := s.identity; i < len(s.slots); i++ {
		c := &local.Columns[local.Column(s.table.Columns[s.slots[i]].Name)]
		if c.Affinity == value.Integer || c.Affinity == value.Real {
			continue
		}
		for _, slot := range []int{i, i + len(s.slots)} {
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
			names, columns = append(names, name), append(columns, sqlite.Mentioned(t, c.Expression)...)
		}
	}
	return append(names, sqlite.UsableRowIDNames(t)...)
}

// coveredBy reports whether an installed trigger logs all that t would. One
// that also looks through an index since dropped has missed nothing.
func (t trigger) coveredBy(installed object) bool {
	installed.sql = timed(installed.sql)
	if installed.sql == t.sql || t.signals {
		return true
	}
	// Release 1 kept an index's double-quoted strings.
	oneQuote := strings.NewReplacer("'", `"`).Replace
	lacks := func(note string) bool { return !strings.Contains(oneQuote(installed.sql), oneQuote(note)+";") }
	return t.notes != nil && strings.Contains(installed.sql, " ON "+sqlite.Quote(t.table)+triggerBegin) &&
		!slices.ContainsFunc(t.notes, lacks)
}

// blobGuard returns the index that refuses incremental blob writes to a table,
// which has no SQL if the table needs none.
func blobGuard(t, local *schema.Table) object {
	name := blobGuardName(t)
	sent := func(column int) bool { return t.Column(local.Columns[column].Name) >= 0 }
	return object{"index", name, t.Name, sqlite.BlobGuard(name, local, sent)}
}

func blobGuardName(t *schema.Table) string { return fmt.Sprintf("satchel_guard_%d", t.ID) }

// SuspendCapture drops the triggers on t, until the next InstallCapture.
func (d *DB) SuspendCapture(t *schema.Table) error {
	for _, role := range triggerRoles {
		if err := d.exec("DROP TRIGGER IF EXISTS main." + triggerName(t.ID, role)); err != nil {
			return err
		}
	}
	return nil
}
