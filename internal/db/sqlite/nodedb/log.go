package nodedb

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// A row of satchel_log has an id, a `what` (its shape's code plus its kind), a
// tag (its statement's time in milliseconds, above 32 random bits), a total (the
// writer's total_changes(), or the mark of its commit), and values in the slots v0, v1 ….
// Ids run on from a sentinel, row 0, without which the log has been wiped. The
// table has no constraint, so no conflict clause can affect a write to it.
const (
	logColumns = 4
	// maxSlots is half of what SQLite's limit of columns leaves, since an update
	// logs its slots twice: old, then new.
	maxSlots = (2000 - logColumns) / 2
)

// kind is the kind of a row of the log.
type kind int64

const (
	began kind = iota
	inserted
	updated
	deleted
	// A row was noted because it stood in the way of an insert or an update.
	notedByInsert
	notedByUpdate
	// Cut reads the note of a row that was really deleted as an eviction.
	evictedByInsert
	evictedByUpdate
	kinds

	// With the code of a table, the kind began is a signal.
	signalled = began
)

// shape is how the rows of one table lie in the slots: the key, the rowid if
// the key can be NULL and so may not tell rows apart, and the other columns.
type shape struct {
	table *schema.Table // nil for requests
	// code tells this layout from any other, so that rows from a trigger of
	// another version of the schema are never misread.
	code int64
	// slots holds indexes in table.Columns, or rowidSlot.
	slots []int
	// keys and identity count the first slots: without the rowid, and with it.
	keys, identity int
	// columns has the ids of the slots after the identity.
	columns []txfile.ColumnID
}

const rowidSlot = -1

var requestShape = &shape{code: int64(kinds), slots: []int{0, 1, 2}, keys: 1, identity: 1, columns: []txfile.ColumnID{0, 1}}

func shapeOf(t *schema.Table) *shape {
	s := &shape{table: t, slots: slices.Clone(t.Key), keys: len(t.Key)}
	if !t.RowID && !t.WithoutRowID && slices.ContainsFunc(t.Key, func(c int) bool { return !t.Columns[c].NotNull }) {
		s.slots = append(s.slots, rowidSlot)
	}
	s.identity = len(s.slots)
	for i, c := range t.Columns {
		if c.Expression == "" && !slices.Contains(t.Key, i) {
			s.slots, s.columns = append(s.slots, i), append(s.columns, c.ID)
		}
	}
	layout := fmt.Append(nil, s.identity, s.columns)
	for _, c := range t.Key {
		layout = fmt.Append(layout, " ", t.Columns[c].ID)
	}
	s.code = (int64(t.ID)<<16 | int64(crc32.ChecksumIEEE(layout)&0xffff)) * int64(kinds)
	return s
}

func (s *shape) what(k kind) int64 { return s.code + int64(k) }

// width is how many slots its rows may use.
func (s *shape) width() int { return max(2*len(s.slots), 3+s.keys) }

// identify returns what tells a row from the others of its table.
func (s *shape) identify(row []any) value.Key {
	key := s.table.Identify(s.table.Key, row)
	if s.identity == s.keys || row[s.keys] == nil {
		return key
	}
	return value.Join([]value.Key{key, value.Kind{}.Key(row[s.keys])})
}

// change returns the upward form of the step between two states of a row, either
// of which may be nil, and whether there is any difference.
func (s *shape) change(before, after []any) (txfile.Change, bool) {
	switch {
	case s.table == nil:
		return txfile.Change{Op: txfile.Request, Key: after[:1], Columns: s.columns, New: after[1:]}, true
	case before == nil:
		return txfile.Change{Op: txfile.Insert, Table: s.table.ID, Key: after[:s.keys], Columns: s.columns, New: after[s.identity:]}, true
	case after == nil:
		return txfile.Change{Op: txfile.Delete, Table: s.table.ID, Key: before[:s.keys], Columns: s.columns, Old: before[s.identity:]}, true
	}
	c := txfile.Change{Op: txfile.Update, Table: s.table.ID, Key: before[:s.keys]}
	for i, column := range s.slots {
		if column != rowidSlot && !value.Same(before[i], after[i]) {
			c.Columns = append(c.Columns, s.table.Columns[column].ID)
			c.Old, c.New = append(c.Old, before[i]), append(c.New, after[i])
		}
	}
	return c, c.Columns != nil
}

// slotList names the first n slots, each after a comma.
func slotList(n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, ", v%d", i)
	}
	return list.String()
}

// logWidth returns the number of slots, or less than 0 if the log has been dropped.
func (d *DB) logWidth() (int, error) {
	columns, err := d.conn.Int("SELECT count(*) FROM pragma_table_info('satchel_log', 'main')")
	return int(columns) - logColumns, err
}

// prepareLog sees to it that there is a log with that many slots or more.
func (d *DB) prepareLog(slots int) error {
	width, err := d.logWidth()
	if err != nil || width >= slots {
		return err
	}
	create := "CREATE TABLE satchel_log (id INTEGER PRIMARY KEY, what, tag, total" + slotList(slots) + ");"
	if width < 0 {
		return d.conn.Script(create + restoreSentinel)
	}
	return d.conn.Script(`CREATE TABLE satchel_aside AS SELECT * FROM satchel_log; DROP TABLE satchel_log;` + create +
		`INSERT INTO satchel_log (id, what, tag, total` + slotList(width) + `) SELECT * FROM satchel_aside; DROP TABLE satchel_aside`)
}

const restoreSentinel = "INSERT OR IGNORE INTO satchel_log (id) VALUES (0)"

// logIntact reports whether the log has its sentinel, and no holes.
func (d *DB) logIntact() (bool, error) {
	intact, err := d.conn.Int(`SELECT (SELECT min(id) FROM satchel_log) = 0
		AND (SELECT max(id) FROM satchel_log) + 1 = (SELECT count(*) FROM satchel_log)`)
	return intact == 1, err
}

// Uncut reports whether the log has rows that Cut has yet to take.
func (d *DB) Uncut() (bool, error) {
	if _, ok, err := d.lookup("table", "satchel_log"); !ok {
		return false, err
	}
	found, err := d.conn.Int("SELECT EXISTS (SELECT 1 FROM satchel_log WHERE id > 0)")
	return found == 1, err
}
