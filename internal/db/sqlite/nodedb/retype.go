package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/site/store"
)

// Retype gives the hub's types and constraints to the tables that the application has rebuilt
// with a type which would alter the hub's values, and returns their names. The log must have
// been cut, and InstallCapture must follow.
func (d *DB) Retype(s *schema.Node) (names []string, err error) {
	r := &reshaping{DB: d, from: s, to: s, adopt: true, misfits: store.UnfitRows{}}
	for _, t := range s.Tables {
		local, _, err := d.LocalTable(t)
		if err != nil {
			return nil, err
		}
		if !alters(t, local) {
			continue
		}
		if err := r.retype(t, local); err != nil {
			return nil, err
		}
		names = append(names, t.Name)
	}
	return names, nil
}

// alters reports whether a table as it is at the node would alter the hub's values as it stored them.
func alters(t, local *schema.Table) bool {
	numeric := func(a value.Affinity) bool { return a == value.Integer || a == value.Numeric } // they store alike
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool {
		affinity := local.Columns[local.Column(c.Name)].Affinity
		return affinity != c.Affinity && affinity != value.None && (!numeric(affinity) || !numeric(c.Affinity))
	})
}

func (r *reshaping) retype(t, local *schema.Table) error {
	if !alters(t, local) {
		return nil
	}
	if err := r.rebuild(t, t); err != nil || r.misfits[t.ID] == nil {
		return err
	}
	return drift("table %s must take the hub's types and constraints, which its row %s does not fit; change or delete that row",
		t.Name, value.ShowKey(r.misfits[t.ID][0]))
}
