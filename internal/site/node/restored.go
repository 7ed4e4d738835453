package node

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// followRestore comes before a file is applied. A hub that has lost some of the node's cycles
// first says so, and later refreshes the node. That refresh would erase what may be the last
// copies of rows, so the node sends the hub those that differ.
func (p *postComms) followRestore(d *download) error {
	s, control := p.state, &d.control
	p.hearEnded(control.Ended)
	if !control.Refresh {
		if control.Restored {
			s.LostAt = cmp.Or(s.LostAt, s.Cycle.Number)
		}
		return nil
	}
	recovering := s.LostAt != 0
	s.LostAt = 0
	if !recovering || control.Schema == nil || s.Adopt {
		return nil
	}
	from := p.schema
	if control.ByNames {
		from = withIDsOf(control.Schema, p.schema, control.Shared)
	}
	if err := p.reportSurvivors(d, from); err != nil {
		return err
	}
	return p.relabel(from, d.Position.Number)
}

// withIDsOf returns a copy of a schema in which tables and columns have the ids of their
// namesakes in another, or else ids that the other lacks. Those that are shared keep theirs.
func withIDsOf(other, s *schema.Node, shared protocol.SharedIDs) *schema.Node {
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

func takeColumnIDs(t, namesake *schema.Table, shared protocol.SharedIDs) {
	for i := range t.Columns {
		if namesake == nil || shared.HasColumn(t.ID, t.Columns[i].ID) {
			continue
		}
		t.Columns[i].ID = math.MaxUint16 - txfile.ColumnID(i)
		if at := shared.Namesake(namesake, t.Columns[i].Name); at >= 0 {
			t.Columns[i].ID = namesake.Columns[at].ID
		}
	}
}

// relabel gives the node's tables other ids. Pending work keeps those that it was written
// with, and so stays out of the tables until its verdict.
func (p *postComms) relabel(to *schema.Node, cycle uint64) error {
	sameColumn := func(a, b schema.Column) bool { return a.ID == b.ID }
	sameTable := func(a, b *schema.Table) bool {
		return a.ID == b.ID && slices.EqualFunc(a.Columns, b.Columns, sameColumn)
	}
	if slices.EqualFunc(p.schema.Tables, to.Tables, sameTable) {
		return nil
	}
	if err := p.tables.unfence(); err != nil {
		return err
	}
	for at, t := range p.schema.Tables {
		if t.ID == to.Tables[at].ID {
			continue
		}
		delete(p.state.Keys, t.ID)
		if err := p.db.DropCapture(t); err != nil {
			return err
		}
	}
	pending, err := p.pending()
	if err != nil {
		return err
	}
	p.state.Stranded = nil
	for _, tx := range pending {
		p.state.Stranded = append(p.state.Stranded, tx.Number)
	}
	if err := p.keepLostNames(cycle); err != nil {
		return err
	}
	p.schema = to
	return p.tables.open()
}
