package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
)

// RepairNodeSchema removes from an earlier release's plan what some version of SQLite finds corrupt at a node,
// and reports whether there was any. The next cycle then sends a new schema version.
func (p *Plan) RepairNodeSchema() bool {
	before := make([][]string, len(p.Node.Tables))
	for i, t := range p.Node.Tables {
		before[i] = fixedConstraints(p.Node, t)
	}
	changed := false
	for _, t := range p.Node.Tables {
		removed := atnode.RemoveUnstable(t)
		changed = changed || removed
	}
	if !changed {
		return false
	}
	for i, t := range p.Node.Tables {
		t.References = slices.DeleteFunc(t.References, func(r schema.Reference) bool {
			parent := p.Node.Named(r.Table)
			return !isUnique(parent, collect(r.To, parent.Column))
		})
		if !slices.Equal(before[i], fixedConstraints(p.Node, t)) {
			p.MarkReload(p.Table(t.ID))
		}
	}
	p.Node.Version++
	p.Fresh = true
	return true
}
