package hubdb

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// The marks of an Insert or a Delete. The two entries of an update of the key have one
// of the first two alone. For its Delete, release 1 logged a Mask, which is never 0.
const (
	markRespelled = 0
	markMoved     = 1
	markKeyChosen = sqlite.MarkKeyChosen
	markTriggered = 4
)

// noMarks is the SQL for the marks of an entry that has none.
const noMarks = "NULL"

// encodeWriter packs a writer into one value, so that a trigger has only one to fetch:
// the node's number, or a blob of that and the stamp.
func encodeWriter(w engine.Writer) any {
	if w.Node == 0 || w.Stamp == 0 {
		return int64(w.Node)
	}
	return binary.AppendVarint(binary.AppendVarint(nil, int64(w.Node)), int64(w.Stamp))
}

func decodeWriter(v any) engine.Writer {
	if v == sqlite.WriterAbove {
		return engine.Above
	}
	packed, isPacked := v.([]byte)
	if !isPacked {
		node, _ := v.(int64)
		return engine.Writer{Node: engine.NodeID(node)}
	}
	node, size := binary.Varint(packed)
	stamp, _ := binary.Varint(packed[max(size, 0):])
	return engine.Writer{Node: engine.NodeID(node), Stamp: engine.Stamp(stamp)}
}

// encodeChanged writes a set of columns as SQL: their Mask or, where that cannot
// tell them apart, a text that lists their ids.
func encodeChanged(t *schema.Table, ids []txfile.ColumnID) string {
	if engine.SharesBits(t) {
		return sqlite.Literal(strings.Join(mapped(ids, sqlite.ListedColumn), ""))
	}
	return fmt.Sprint(int64(engine.ColumnsOf(ids...).Mask))
}

// decodeChanged takes what it cannot read for all columns.
func decodeChanged(v any) engine.Columns {
	switch v := v.(type) {
	case int64:
		return engine.Columns{Mask: engine.Mask(v)}
	case string:
		var ids []txfile.ColumnID
		for field := range strings.FieldsSeq(v) {
			id, err := strconv.ParseUint(field, 10, 32)
			if err != nil {
				return engine.AllColumns
			}
			ids = append(ids, txfile.ColumnID(id))
		}
		return engine.ColumnsOf(ids...)
	}
	return engine.AllColumns
}

// entryOf reads a row of entriesSQL.
func entryOf(row []any) engine.Entry {
	op, _ := row[1].(int64)
	e := engine.Entry{Op: txfile.Op(op), Writer: decodeWriter(row[2]), Changed: engine.AllColumns, Row: row[4:]}
	if e.Op == txfile.Update {
		e.Changed = decodeChanged(row[3])
		return e
	}
	marks, _ := row[3].(int64)
	if e.Op == txfile.Delete {
		e.Moved = marks != markRespelled
		return e
	}
	e.Moved = marks == markMoved
	e.KeyChosen = marks&markKeyChosen != 0
	e.Triggered = marks&markTriggered != 0
	return e
}
