package nodedb

import (
	"fmt"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/txfile"
)

// changeTable is a table of stored changes by id. A long change goes in and out by incremental blob I/O, since
// a statement would take memory for two more copies of it.
type changeTable string

const (
	keptChanges changeTable = "satchel_changes"
	undoChanges changeTable = "satchel_undo"
)

// longValue is the size from which a value is not copied into or out of a stored change.
const longValue = 1 << 20

func (t changeTable) cell(id int64) sqlite.Cell {
	return sqlite.Cell{Table: string(t), Column: "change", RowID: id}
}

// insertChange stores what encodeInParts has given. It needs an open transaction.
func (d *DB) insertChange(t changeTable, id int64, parts [][]byte) error {
	if len(parts) == 1 {
		return d.exec("INSERT INTO "+string(t)+" VALUES (?, ?)", id, parts[0])
	}
	if err := d.exec("INSERT INTO "+string(t)+" VALUES (?, zeroblob(?))", id, totalLength(parts)); err != nil {
		return err
	}
	return d.conn.FillBlob(t.cell(id), parts)
}

func totalLength(parts [][]byte) (length int) {
	for _, part := range parts {
		length += len(part)
	}
	return length
}

// selectChanges starts a query for the id and the change. A long change is NULL there.
var selectChanges = fmt.Sprintf("SELECT id, CASE WHEN length(change) < %d THEN change END FROM ", longValue)

// scanChanges is scanInBatches for the changes that a WHERE clause chooses and orders.
func (d *DB) scanChanges(
	t changeTable, where string, each func(id int64, c txfile.Change) error, after int64, args ...any,
) error {
	readIfLong := func(row []any) (err error) {
		if row[1] == nil {
			row[1], err = d.conn.ReadBlob(t.cell(integer(row[0])))
		}
		return err
	}
	return d.scanCompleted(selectChanges+string(t)+" WHERE "+where, readIfLong, func(row []any) error {
		c, err := d.decoder.decode(row[1])
		if err != nil {
			return err
		}
		return each(integer(row[0]), c)
	}, after, args...)
}
