package node

import (
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
)

// followRestore comes before a download is applied. A hub that has lost some of the node's cycles
// first says so, and later refreshes the node. That refresh would erase what may be the last
// copies of rows, so the node sends the hub the rows that differ.
func (p *postComms) followRestore(d *download) error {
	s := p.node.state
	control := &d.control
	p.node.recordEndedKeys(control.EndedKeys)
	if !control.Refresh {
		if control.Restored && s.LostAt == 0 {
			s.LostAt, s.LostEpoch = s.cycle(), s.Epoch
		}
		return nil
	}
	recovering, lostEpoch := s.LostAt != 0, s.LostEpoch
	s.LostAt, s.LostEpoch = 0, protocol.Epoch{}
	// A branch changes ids without having been restored itself.
	isRepeat := control.Restored && !recovering
	if isRepeat || control.Schema == nil || s.Adopt {
		return nil
	}
	relabelled := p.node.schema
	if control.ByNames {
		relabelled = control.Shared.Relabel(p.node.schema, control.Schema)
	}
	if recovering {
		if err := p.reportSurvivors(d, relabelled, lostEpoch); err != nil {
			return err
		}
	}
	return p.changeIDs(relabelled, d)
}

// changeIDs gives the node's tables the ids that they have in to. Pending work keeps the ids that it
// was written with, and so stays out of the tables until its verdict.
func (p *postComms) changeIDs(to *schema.NodeSchema, d *download) error {
	sameColumn := func(a, b schema.Column) bool { return a.ID == b.ID }
	sameTable := func(a, b *schema.Table) bool {
		return a.ID == b.ID && slices.EqualFunc(a.Columns, b.Columns, sameColumn)
	}
	if slices.EqualFunc(p.node.schema.Tables, to.Tables, sameTable) {
		return nil
	}
	if err := p.writer.removeFilter(); err != nil {
		return err
	}
	for at, t := range p.node.schema.Tables {
		if t.ID == to.Tables[at].ID {
			continue
		}
		delete(p.node.state.Keys, t.ID)
		if err := p.db.DropCapture(t); err != nil {
			return err
		}
	}
	pending, err := p.node.pendingTxs()
	if err != nil {
		return err
	}
	p.node.state.Invalidated = nil
	for _, tx := range pending {
		p.node.state.Invalidated = append(p.node.state.Invalidated, tx.Number)
	}
	if err := p.node.keepLostNames(d.cycle()); err != nil {
		return err
	}
	if err := p.node.writeDocument(relabelledDocument, protocol.Relabelled{Shared: d.control.Shared}); err != nil {
		return err
	}
	p.node.schema = to
	return p.writer.open()
}
