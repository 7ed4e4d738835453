package plan

import (
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// MendNodes takes out of an earlier release's plan what some version of SQLite finds corrupt at
// a node, and reports whether there was any. The next cycle then sends a new schema version.
func (p *Plan) MendNodes() bool {
	before := make([][]string, len(p.Node.Tables))
	for i, t := range p.Node.Tables {
		before[i] = constraints(p.Node, t)
	}
	mended := false
	for _, t := range p.Node.Tables {
		indexes, withoutRowID := len(t.Indexes), t.WithoutRowID
		t.Indexes = slices.DeleteFunc(t.Indexes, func(index schema.Index) bool { return sqlite.Unstable(t, index) })
		t.WithoutRowID = t.WithoutRowID && keyIsFirst(t)
		mended = mended || len(t.Indexes) != indexes || t.WithoutRowID != withoutRowID
	}
	if !mended {
		return false
	}
	for i, t := range p.Node.Tables {
		t.References = slices.DeleteFunc(t.References, func(r schema.Reference) bool {
			parent := p.Node.Named(r.Table)
			return !unique(parent, collect(r.To, parent.Column))
		})
		if !slices.Equal(before[i], constraints(p.Node, t)) {
			p.MarkReload(p.Table(t.ID))
		}
	}
	p.Node.Version++
	p.Fresh = true
	return true
}

// keyIsFirst reports whether a table without a rowid would store its columns in their order.
// If not, the integrity_check of SQLite 3.40 reports NULLs that are not there.
func keyIsFirst(t *schema.Table) bool {
	for i, column := range t.Key {
		if column != i {
			return false
		}
	}
	return true
}
