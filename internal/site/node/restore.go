package node

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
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
	if !recovering || control.Schema == nil || s.Adopt {
		return nil
	}
	relabelled := p.node.schema
	if control.ByNames {
		relabelled = withIDsOf(control.Schema, p.node.schema, control.Shared)
	}
	if err := p.reportSurvivors(d, relabelled, lostEpoch); err != nil {
		return err
	}
	return p.changeIDs(relabelled, d.cycle())
}

// withIDsOf returns a copy of s in which tables and columns have the ids of their
// namesakes in other, or else ids that other lacks. Shared tables and columns keep their ids.
func withIDsOf(other, s *schema.NodeSchema, shared protocol.SharedIDs) *schema.NodeSchema {
	relabelled := *s
	relabelled.Tables, relabelled.Leased = nil, nil
	for at, old := range s.Tables {
		t := *old
		t.Columns = slices.Clone(t.Columns)
		namesake := other.Named(t.Name)
		switch {
		case shared.HasTable(t.ID):
			takeColumnIDs(&t, other.Table(t.ID), shared)
		case protocol.TableNamesOf(old).Fits(namesake) && !shared.HasTable(namesake.ID):
			t.ID = namesake.ID
			takeColumnIDs(&t, namesake, shared)
		default:
			t.ID = math.MaxInt32 - txfile.TableID(at)
		}
		relabelled.Tables = append(relabelled.Tables, &t)
		if slices.Contains(s.Leased, old.ID) {
			relabelled.Leased = append(relabelled.Leased, t.ID)
		}
	}
	return &relabelled
}

// takeColumnIDs gives the columns of t the ids that they have in namesake, which may be nil.
func takeColumnIDs(t, namesake *schema.Table, shared protocol.SharedIDs) {
	for i := range t.Columns {
		if namesake == nil || shared.HasColumn(t.ID, t.Columns[i].ID) {
			continue
		}
		t.Columns[i].ID = math.MaxUint16 - txfile.ColumnID(i)
		if at := shared.UnsharedColumn(namesake, t.Columns[i].Name); at >= 0 {
			t.Columns[i].ID = namesake.Columns[at].ID
		}
	}
}

// changeIDs gives the node's tables the ids that they have in to. Pending work keeps the ids that it
// was written with, and so stays out of the tables until its verdict.
func (p *postComms) changeIDs(to *schema.NodeSchema, cycle txfile.Cycle) error {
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
	if err := p.node.keepLostNames(cycle); err != nil {
		return err
	}
	p.node.schema = to
	return p.writer.open()
}
