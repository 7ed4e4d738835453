package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/merge"
)

// CapturedWithSums says all that the hub logs of the table. The Sums that Routing lacks come after that.
func (t *Table) CapturedWithSums() engine.Captured {
	captured := t.Captured()
	if len(t.Sums) > 0 {
		captured.Columns = union(slices.Clone(t.Routing), t.Sums)
	}
	return captured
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
