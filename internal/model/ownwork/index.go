package ownwork

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Index has the rows that nodes have written, for the hub to look its changes up in. Of several nodes that wrote
// one row, it keeps the last to be added.
type Index struct {
	rows map[string]*Row
	// spare is room for further rows, which saves an allocation for each.
	spare   []Row
	scratch []byte
}

// usualRowSize is about the bytes that Writes take for one row.
const usualRowSize = 48

// NewIndex returns an empty index with room for about so many bytes of Writes.
func NewIndex(size int) *Index {
	rows := size / usualRowSize
	return &Index{rows: make(map[string]*Row, rows), spare: make([]Row, rows)}
}

// Work is what one database of a node has written since its last file. The zero value has nothing.
type Work struct {
	txs    []protocol.TxRange
	digest uint32
	// used says of each row, in the order of the rows' first writes, whether the hub has referred to it.
	used       []bool
	amendments int
	// weights has, by table, about the bytes of the values that were written.
	weights map[txfile.TableID]int
}

// Row is a row as one Work leaves it.
type Row struct {
	Work *Work
	// cells has the id and the fingerprint of each column that was written.
	cells []byte
	// number is the row's place in Work.used.
	number int32
	// op is Insert if the row was inserted, and otherwise Update.
	op txfile.Op
}

// Add takes in the next run of a work. All the runs of one work come in order, and before those of another.
// The index keeps the run's Writes, which must not change.
func (x *Index) Add(work *Work, run Run) {
	work.addRun(run)
	for r := (reader{rest: run.Writes}); len(r.rest) > 0; r.weight = 0 {
		w := r.write()
		work.weights[w.table] += r.weight
		row := x.rows[string(w.name)]
		switch {
		case row == nil || row.Work != work:
			x.addRow(work, w)
		case w.op == txfile.Insert:
			row.op, row.cells = w.op, w.cells
		default:
			row.cells = overlayCells(row.cells, w.cells)
		}
	}
}

// addRow takes in a work's first write to a row.
func (x *Index) addRow(work *Work, w write) {
	if len(x.spare) == 0 {
		x.spare = make([]Row, len(x.rows)/4+1)
	}
	row := &x.spare[0]
	x.spare = x.spare[1:]
	*row = Row{Work: work, cells: w.cells, number: int32(len(work.used)), op: w.op}
	x.rows[unsafe.String(unsafe.SliceData(w.name), len(w.name))] = row
	work.used = append(work.used, false)
}

func (w *Work) addRun(run Run) {
	w.digest = run.Writes.addTo(w.digest)
	if w.weights == nil {
		w.weights = map[txfile.TableID]int{}
	}
	if last := len(w.txs) - 1; last >= 0 && w.txs[last][1]+1 == run.First {
		w.txs[last][1] = run.Last
		return
	}
	w.txs = append(w.txs, protocol.TxRange{run.First, run.Last})
}

// overlayCells returns the later cells, and those of the earlier cells whose columns the later ones lack.
func overlayCells(earlier, later []byte) []byte {
	var written []txfile.ColumnID
	for r := (reader{rest: later}); len(r.rest) > 0; {
		id, _ := r.cell()
		written = append(written, id)
	}
	cells := make([]byte, 0, len(earlier)+len(later))
	for r := (reader{rest: earlier}); len(r.rest) > 0; {
		if id, fingerprint := r.cell(); !slices.Contains(written, id) {
			cells = append(binary.AppendUvarint(cells, uint64(id)), fingerprint...)
		}
	}
	return append(cells, later...)
}

// Find returns the row that an insert or an update of the hub's is to, if a node has written that row and the hub
// has not referred to it yet. Otherwise it returns nil.
func (x *Index) Find(c *txfile.Change) *Row {
	if len(x.rows) == 0 || !isWrite(c) {
		return nil
	}
	x.scratch = appendName(x.scratch[:0], c)
	row := x.rows[string(x.scratch)]
	if row == nil || row.Work.used[row.number] {
		return nil
	}
	return row
}

// Refer refers to a row in place of the change that found it, and reports whether it could. It cannot if the two have
// no value in common, or if the node wrote a column that the change lacks. Any amendment must go into the node's file.
func (x *Index) Refer(row *Row, c *txfile.Change) (amendment *txfile.Change, referred bool) {
	same := make([]bool, len(c.Columns))
	inCommon := 0
	at := -1
	for r := (reader{rest: row.cells}); len(r.rest) > 0; {
		id, fingerprint := r.cell()
		at++ // the columns mostly come in the same order
		if at == len(c.Columns) || c.Columns[at] != id {
			at = slices.Index(c.Columns, id)
		}
		if at < 0 || same[at] {
			return nil, false
		}
		x.scratch = appendFingerprint(x.scratch[:0], c.New[at])
		if bytes.Equal(x.scratch, fingerprint) {
			same[at] = true
			inCommon++
		}
	}
	isExact := inCommon == len(c.Columns) && c.Op == row.op
	if !isExact && inCommon == 0 {
		return nil, false
	}
	row.Work.used[row.number] = true
	if isExact {
		return nil, true
	}
	row.Work.amendments++
	return withoutSame(c, same), true
}

// withoutSame returns a change without the columns that same marks.
func withoutSame(c *txfile.Change, same []bool) *txfile.Change {
	rest := &txfile.Change{Op: c.Op, Table: c.Table, Key: c.Key, New: []any{}}
	for i, id := range c.Columns {
		if !same[i] {
			rest.Columns = append(rest.Columns, id)
			rest.New = append(rest.New, c.New[i])
		}
	}
	return rest
}

// Weight returns about the bytes of the values that the work wrote to a table.
func (w *Work) Weight(table txfile.TableID) int { return w.weights[table] }

// Reference returns what the node's file must say, once the hub has referred to all the rows that it is going to.
func (w *Work) Reference() *protocol.OwnWork {
	reference := &protocol.OwnWork{Txs: w.txs, Digest: w.digest, Amendments: w.amendments}
	for number, used := range w.used {
		if !used {
			reference.Except = reference.Except.With(number)
		}
	}
	return reference
}
