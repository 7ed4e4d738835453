package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// settleKept settles the rows that the download leaves out of a table, where they agree with their checksums.
// The remainder gets their digests, so that checkKept need read only the other rows.
func (r *reloadSurveyor) settleKept(t *reloadedTable) error {
	kept, leavesOut := r.download.control.Kept[t.ID]
	if !leavesOut {
		return nil
	}
	digester, err := r.settleAndDigest(t, kept.Covers)
	r.remainder.settledKept[t.ID] = digester
	return err
}

// settleAndDigest settles some of a table's rows where they agree with their checksums, and digests those.
func (r *reloadSurveyor) settleAndDigest(t *reloadedTable, covers func(value.Key) bool) (*protocol.Digester, error) {
	digester := &protocol.Digester{}
	settle := func(keys [][]any) error {
		return fault.Around(r.ctx, "node survey", func() error {
			return r.sums.ScanSome(t.Table, keys, func(row txfile.Change) error {
				key := t.Row(row.Key).Key
				if t.index.settle(key, r.sums.Of(t.Table, row)) {
					digester.Add(key, row.Key, row.New)
				}
				return r.ctx.Err()
			})
		})
	}
	var batch [][]any
	err := r.sums.EachStored(t.Table, func(key []any, _ store.RowSums) error {
		row := t.Row(key)
		if !covers(row.Key) || r.unsettled.has(row) || slices.Contains(key, nil) {
			return nil
		}
		batch = append(batch, key)
		if len(batch) < surveyBatchRows {
			return nil
		}
		full := batch
		batch = nil
		return settle(full)
	})
	if err != nil {
		return nil, err
	}
	return digester, settle(batch)
}

// digestSurveyed is digestTable, given a digester that has taken the settled rows. It reads only the others.
func (p *postComms) digestSurveyed(table txfile.TableID, digester protocol.Digester, others *rowList,
) (*protocol.Digester, error) {
	t := p.node.schema.Table(table)
	err := p.db.ScratchChecksums().ScanSome(t, others.keys[table], func(row txfile.Change) error {
		digester.Add(t.Row(row.Key).Key, row.Key, row.New)
		return nil
	})
	return &digester, err
}
