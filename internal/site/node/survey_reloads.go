package node

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// A batch of a survey ends at either of these limits.
const (
	surveyBatchRows  = 512
	surveyBatchBytes = 4 << 20
)

// reloadSurveyor makes the remainder of one download with reloads.
type reloadSurveyor struct {
	ctx       context.Context
	node      *Node
	download  *download
	sums      store.Checksums
	unsettled *rowList
	remainder *remainder
	// tables has the tables that are reloaded, wholly or in part.
	tables map[txfile.TableID]*reloadedTable

	// batch has the changes that are not yet compared, all of one table, and batchSize about their bytes.
	batch     []txfile.Change
	batchSize int
}

// reloadedTable is a table that a download reloads.
type reloadedTable struct {
	*schema.Table
	// buckets has a test of keys for each of the table's reloads.
	buckets []func(value.Key) bool
	// index has the rows within the reloads, as of the node's last cycle.
	index *checksumIndex
}

// covers reports whether a row is within the reloads.
func (t *reloadedTable) covers(key value.Key) bool {
	return slices.ContainsFunc(t.buckets, func(covers func(value.Key) bool) bool { return covers(key) })
}

func newReloadSurveyor(ctx context.Context, n *Node, d *download, s *survey) *reloadSurveyor {
	r := &reloadSurveyor{
		ctx:       ctx,
		node:      n,
		download:  d,
		sums:      n.db.ScratchChecksums(),
		unsettled: s.unsettled,
		remainder: s.remainders[d],
		tables:    map[txfile.TableID]*reloadedTable{},
	}
	for _, sent := range n.schema.Tables {
		t := &reloadedTable{Table: sent, index: newChecksumIndex()}
		for _, reload := range d.control.Reloads {
			if reload.Table == t.ID {
				t.buckets = append(t.buckets, reload.Covers())
			}
		}
		if d.control.Refresh {
			t.buckets = append(t.buckets, protocol.Reload{Table: t.ID}.Covers())
		}
		if t.buckets != nil {
			r.tables[t.ID] = t
		}
	}
	return r
}

func (r *reloadSurveyor) run() error {
	if err := r.eachTable(r.readChecksums); err != nil {
		return err
	}
	if err := r.eachTable(r.settleKept); err != nil {
		return err
	}
	if err := r.node.inbox.eachChange(r.download, r.add); err != nil {
		return err
	}
	if err := r.flush(); err != nil {
		return err
	}
	return r.eachTable(r.findUnsent)
}

// eachTable gives the reloaded tables.
func (r *reloadSurveyor) eachTable(each func(*reloadedTable) error) error {
	for _, sent := range r.node.schema.Tables {
		if t := r.tables[sent.ID]; t != nil {
			if err := each(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// readChecksums fills a table's index.
func (r *reloadSurveyor) readChecksums(t *reloadedTable) error {
	err := r.sums.EachStored(t.Table, func(key []any, sums store.RowSums) error {
		if name := t.Row(key).Key; t.covers(name) {
			t.index.add(name, sums)
		}
		return nil
	})
	t.index.sort()
	return err
}

// add takes the download's next change.
func (r *reloadSurveyor) add(c txfile.Change) error {
	full := len(r.batch) == surveyBatchRows || r.batchSize >= surveyBatchBytes
	if full || len(r.batch) > 0 && r.batch[0].Table != c.Table {
		if err := r.flush(); err != nil {
			return err
		}
	}
	r.batch = append(r.batch, c)
	r.batchSize += value.Size(c.New)
	return r.ctx.Err()
}

// flush puts the changes of the batch into the remainder, but for the copies of settled rows.
func (r *reloadSurveyor) flush() error {
	if len(r.batch) == 0 {
		return nil
	}
	t := r.tables[r.batch[0].Table]
	held, err := r.readHeld(t)
	if err != nil {
		return err
	}
	for _, c := range r.batch {
		wanted := r.download.control.Added.Has(r.remainder.settled + r.remainder.changes.Len())
		if !wanted && t.mayBeSettled(c) && r.settle(t, c, held) {
			r.remainder.settled++
			continue
		}
		if wanted {
			r.remainder.wanted = r.remainder.wanted.With(r.remainder.changes.Len())
		}
		r.unsettled.addChanged(r.node.schema, c)
		if err := r.remainder.changes.Write(c); err != nil {
			return err
		}
	}
	clear(r.batch)
	r.batch = r.batch[:0]
	r.batchSize = 0
	return nil
}

// mayBeSettled reports whether a change is the copy of a row that its key names alone. t may be nil.
func (t *reloadedTable) mayBeSettled(c txfile.Change) bool {
	return t != nil && c.Op == txfile.Copy && len(c.Key) == len(t.Key) && !slices.Contains(c.Key, nil)
}

// readHeld returns, by key, the table's rows for the batch's copies.
func (r *reloadSurveyor) readHeld(t *reloadedTable) (map[value.Key]txfile.Change, error) {
	var keys [][]any
	for _, c := range r.batch {
		if t.mayBeSettled(c) {
			keys = append(keys, c.Key)
		}
	}
	if keys == nil {
		return nil, nil
	}
	held := make(map[value.Key]txfile.Change, len(keys))
	err := fault.Around(r.ctx, "node survey", func() error {
		return r.sums.ScanSome(t.Table, keys, func(row txfile.Change) error {
			held[t.Row(row.Key).Key] = row
			return nil
		})
	})
	return held, err
}

// settle records that the row of a copy is settled, and reports whether it is.
func (r *reloadSurveyor) settle(t *reloadedTable, theirs txfile.Change, held map[value.Key]txfile.Change) bool {
	row := t.Row(theirs.Key)
	mine, there := held[row.Key]
	if !there || r.unsettled.has(row) || !slices.EqualFunc(mine.Key, theirs.Key, value.Same) {
		return false
	}
	if (&localTable{Table: t.Table}).difference(mine, theirs).Columns != nil {
		return false
	}
	return t.index.settle(row.Key, r.sums.Of(t.Table, mine))
}

// findUnsent lists the rows within the reloads that are not settled, and that the node may hold once its
// pending work is taken back and the earlier changes are applied.
func (r *reloadSurveyor) findUnsent(t *reloadedTable) error {
	note := func(key []any) error {
		if name := t.Row(key).Key; t.covers(name) && !t.index.isSettled(name) {
			r.remainder.unsent.add(t.Table, key)
			r.unsettled.add(t.Table, key)
		}
		return r.ctx.Err()
	}
	if err := r.node.db.ScanKeys(t.Table, note); err != nil {
		return err
	}
	for _, key := range r.unsettled.keys[t.ID] {
		if err := note(key); err != nil {
			return err
		}
	}
	if t.index.isAllSettled() {
		return nil
	}
	return r.sums.EachStored(t.Table, func(key []any, _ store.RowSums) error { return note(key) })
}
