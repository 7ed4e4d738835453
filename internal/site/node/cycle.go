package node

import (
	"fmt"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// applyCycles applies the downloads, and keeps the checksums up to date with them.
func (p *postComms) applyCycles(chain []*download) error {
	sums := p.db.Checksums()
	if !p.rebuildSums {
		p.writer.sums = sums
	}
	for _, d := range chain {
		if err := p.applyCycle(d); err != nil {
			return err
		}
	}
	p.writer.sums = nil
	if p.rebuildSums {
		return sums.Rebuild(p.node.schema)
	}
	return sums.Save()
}

// applyCycle applies one download: first its header and schema, then its notices, and then its rows.
func (p *postComms) applyCycle(d *download) error {
	control := &d.control
	if err := p.checkKept(d); err != nil {
		return err
	}
	if err := p.followRestore(d); err != nil {
		return err
	}
	decided := p.node.state.Verdicts
	p.advanceTo(d)
	if err := p.applyProvisional(d, decided); err != nil {
		return err
	}
	if control.Schema != nil {
		if err := p.changeSchema(control.Schema); err != nil {
			return fmt.Errorf("change to schema version %d: %w", control.Schema.Version, err)
		}
	}
	if control.Refresh {
		// The first reload that covers a row counts, so any that compare stay in front.
		for _, t := range p.node.schema.Tables {
			control.Reloads = append(control.Reloads, protocol.Reload{Table: t.ID})
		}
	}
	if err := p.applyControl(d); err != nil {
		return err
	}
	if err := p.applyRowsOrSetAside(d); err != nil {
		return err
	}
	if err := p.checkDigests(d); err != nil {
		return err
	}
	if control.Refresh {
		p.node.state.endRefresh(control)
	}
	return nil
}

// advanceTo makes a download's cycle the node's.
func (p *postComms) advanceTo(d *download) {
	s := p.node.state
	p.applied.Cycles++
	hubLostFiles := d.header.Ack.Number < s.Acked
	if hubLostFiles || d.control.Restored {
		p.applied.Urgent = true
	}
	s.learnVersions(d.header, &d.control)
	s.Cycle = d.header.Position
	s.Verdicts = max(s.Verdicts, d.header.Txs)
	if d.control.Restored {
		s.Restored = true
	}
	if d.control.Retain != 0 {
		s.Retain = d.control.Retain
	}
}

// applyControl applies all that a download says beside its schema and its rows.
func (p *postComms) applyControl(d *download) error {
	control := &d.control
	if err := p.node.recordAck(d.header.Ack.Number); err != nil {
		return err
	}
	gaveUp, err := p.node.thin.giveUpIfAsked(d)
	if err != nil {
		return err
	}
	if gaveUp {
		p.applied.Urgent = true
	}
	if err := p.node.thin.removeUnneeded(); err != nil {
		p.warn(err)
	}
	p.node.state.learnLine(control)
	if err := p.node.keepForHubHalf(control); err != nil {
		return err
	}
	if err := p.node.expire(control.Expired); err != nil {
		return err
	}
	if err := p.expireTriggerKeys(control.Expired); err != nil {
		return err
	}
	control.RisingBlocks = control.BlocksAfter(d.follows)
	if err := p.node.leases.add(control); err != nil {
		return err
	}
	return p.applyNotices(control)
}

// endRefresh records that a refresh has been applied. That ends a join. It also ends a lapse, unless
// a comparison goes on, or rows are set aside.
func (s *state) endRefresh(control *protocol.Down) {
	s.Adopt = false
	s.JoinSecret = nil
	s.Forked = false
	s.Declined = txfile.Position{}
	if control.Digests == nil && s.Refused == nil {
		s.Lapsed = false
	}
}
