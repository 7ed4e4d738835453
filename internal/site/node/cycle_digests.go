package node

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// checkDigests tells the hub in which buckets the node's rows differ from the hub's, if a download asks.
func (p *postComms) checkDigests(d *download) error {
	if !d.asksForDigests() {
		return nil
	}
	differing := []protocol.Reload{}
	for _, t := range p.node.schema.Tables {
		digests := d.control.Digests[t.ID]
		buckets, err := p.differingBuckets(d, t.ID)
		if err != nil {
			return err
		}
		if len(buckets) > 0 {
			differing = append(differing, protocol.Reload{Table: t.ID, Of: digests.Buckets(), Buckets: buckets})
		}
	}
	if len(differing) == 0 {
		p.node.state.Lapsed = false
	}
	p.node.state.DigestsCompared = true
	p.applied.Urgent = true
	return p.node.queueReport(protocol.Report{Differs: &differing})
}

func (p *postComms) differingBuckets(d *download, table txfile.TableID) ([]int, error) {
	theirs := d.control.Digests[table]
	digester, err := p.digestAfter(d, table)
	if err != nil {
		return nil, err
	}
	if theirs.Buckets() == 0 {
		return nil, nil
	}
	return theirs.Differing(digester.Digests(theirs.Buckets())), nil
}

// digestTable returns a digester that has taken the rows of a table. A table that the node lacks has no rows.
func (p *postComms) digestTable(table txfile.TableID) (*protocol.Digester, error) {
	digester := &protocol.Digester{}
	t, err := p.writer.table(table)
	if err != nil || t == nil {
		return digester, err
	}
	err = p.writer.scanRows(t, func(row []any) error {
		digester.Add(t.Identify(t.Key, row), row)
		return nil
	})
	return digester, err
}
