package node

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// surveyedDigests is what a survey has found out for a download that asks for digests of all rows.
type surveyedDigests struct {
	// settled has, by table, the digests of the rows that agree with their checksums, and that the chain leaves alone.
	// A table that is not here must be read whole.
	settled map[txfile.TableID]*protocol.Digester
	// others has every other row that the node may hold once the download is applied.
	others *rowList
}

// asksForDigests reports whether the hub wants the node's rows compared after the download.
func (d *download) asksForDigests() bool { return d.control.Digests != nil }

// readDigests digests the settled rows. It follows the reading of a download's own changes.
func (s *survey) readDigests(ctx context.Context, n *Node, d *download) error {
	found := &surveyedDigests{settled: map[txfile.TableID]*protocol.Digester{}, others: newRowList()}
	r := &reloadSurveyor{
		ctx:       ctx,
		node:      n,
		sums:      n.db.ScratchChecksums(),
		unsettled: s.unsettled.clone(),
		remainder: &remainder{unsent: found.others},
	}
	isAny := func(value.Key) bool { return true }
	for _, sent := range n.schema.Tables {
		t := &reloadedTable{Table: sent, buckets: []func(value.Key) bool{isAny}, index: newChecksumIndex()}
		if err := r.readChecksums(t); err != nil {
			return err
		}
		digester, err := r.settleAndDigest(t, isAny)
		if err != nil {
			return err
		}
		if err := r.findUnsent(t); err != nil {
			return err
		}
		// Several rows may share a key that has a NULL.
		if !slices.ContainsFunc(found.others.keys[t.ID], func(key []any) bool { return slices.Contains(key, nil) }) {
			found.settled[t.ID] = digester
		}
	}
	s.digests[d] = found
	return nil
}

// digestAfter is digestTable once a download that asks for digests has been applied.
func (p *postComms) digestAfter(d *download, table txfile.TableID) (*protocol.Digester, error) {
	if p.survey == nil || p.survey.digests[d].settled[table] == nil {
		return p.digestTable(table)
	}
	found := p.survey.digests[d]
	return p.digestSurveyed(table, *found.settled[table], found.others)
}
