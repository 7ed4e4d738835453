package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/merge"
)

// Captured returns what the hub logs of the table for routing.
func (t *Table) Captured() engine.Captured {
	return engine.Captured{Table: t.Table, Columns: t.Routing, Tests: t.Tests, Leased: t.Bits != 0}
}

// CapturedWithSums returns all that the hub logs of the table: the columns of Routing, and then the Sums that
// are not among them.
func (t *Table) CapturedWithSums() engine.Captured {
	captured := t.Captured()
	if len(t.Sums) > 0 {
		captured.Columns = union(slices.Clone(t.Routing), t.Sums)
	}
	return captured
}

// Capture returns the changes that the hub must notice.
func (p *Plan) Capture() engine.Capture {
	capture := engine.Capture{Watched: p.Watched}
	for _, t := range p.Tables {
		captured := t.CapturedWithSums()
		captured.Leased = captured.Leased && p.Depth == 0 // a branch's applications take keys from its node's blocks
		capture.Tables = append(capture.Tables, captured)
	}
	return capture
}

// FindSums sets the tables' Sums, which a plan of format 1 lacks. Capture must then be installed.
func (p *Plan) FindSums() {
	for _, t := range p.Tables {
		t.Sums = nil
		for _, f := range t.Fields {
			if f.Merge.Rule == merge.Add && f.Column >= 0 {
				t.Sums = append(t.Sums, f.Column)
			}
		}
	}
}
