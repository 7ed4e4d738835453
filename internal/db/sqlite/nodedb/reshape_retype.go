package nodedb

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Retype gives the hub's types and constraints to the tables that the application has rebuilt
// with a type which would alter the hub's values, and returns their names. The log must have
// been cut, and InstallCapture must follow.
func (d *DB) Retype(s *schema.NodeSchema) (names []string, err error) {
	r := d.newSchemaChange(s, s, true)
	for _, t := range s.Tables {
		local, _, err := d.LocalTable(t)
		if err != nil {
			return nil, err
		}
		if !altersValues(t, local) {
			continue
		}
		if err := r.retype(t, local); err != nil {
			return nil, err
		}
		names = append(names, t.Name)
	}
	return names, nil
}

// altersValues reports whether local, which is t as it is at the node, would alter the hub's values on storing them.
func altersValues(t, local *schema.Table) bool {
	numeric := func(a value.Affinity) bool { return a == value.Integer || a == value.Numeric } // they store alike
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool {
		affinity := local.Columns[local.Column(c.Name)].Affinity
		return affinity != c.Affinity && affinity != value.None && (!numeric(affinity) || !numeric(c.Affinity))
	})
}

// retype rebuilds a table as t if it would alter the hub's values. A row that does not fit t is an error.
func (r *schemaChange) retype(t, local *schema.Table) error {
	if !altersValues(t, local) {
		return nil
	}
	if err := r.rebuild(t, t); err != nil {
		return err
	}
	if unfit := r.unfit[t.ID]; unfit != nil {
		return schemaError("table %s must take the hub's types and constraints, which its row %s does not fit; "+
			"change or delete that row", t.Name, value.ShowKey(unfit[0]))
	}
	return nil
}
