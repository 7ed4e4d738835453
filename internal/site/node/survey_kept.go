package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

// settleKept settles the rows that the download leaves out of a table, where they agree with their checksums.
// The remainder gets their digests, so that checkKept need read only the other rows.
func (r *reloadSurveyor) settleKept(t *reloadedTable) error {
	kept, leavesOut := r.download.control.Kept[t.ID]
	if !leavesOut {
		return nil
	}
	r.remainder.settledKept[t.ID] = &protocol.Digester{}
	var batch [][]any
	err := r.sums.EachStored(t.Table, func(key []any, _ store.RowSums) error {
		row := t.Row(key)
		if !kept.Covers(row.Key) || r.unsettled.has(row) || slices.Contains(key, nil) {
			return nil
		}
		batch = append(batch, key)
		if len(batch) < surveyBatchRows {
			return nil
		}
		full := batch
		batch = nil
		return r.settleKeptRows(t, full)
	})
	if err != nil {
		return err
	}
	return r.settleKeptRows(t, batch)
}

func (r *reloadSurveyor) settleKeptRows(t *reloadedTable, keys [][]any) error {
	return r.sums.ScanSome(t.Table, keys, func(row txfile.Change) error {
		key := t.Row(row.Key).Key
		if t.index.settle(key, r.sums.Of(t.Table, row)) {
			r.remainder.settledKept[t.ID].Add(key, row.Key, row.New)
		}
		return r.ctx.Err()
	})
}

// digestSurveyed is digestTable for the rows that a download leaves out. It reads only those that are not settled.
func (p *postComms) digestSurveyed(table txfile.TableID, r *remainder) (*protocol.Digester, error) {
	t := p.node.schema.Table(table)
	digester := *r.settledKept[table]
	err := p.db.ScratchChecksums().ScanSome(t, r.unsent.keys[table], func(row txfile.Change) error {
		digester.Add(t.Row(row.Key).Key, row.Key, row.New)
		return nil
	})
	return &digester, err
}
