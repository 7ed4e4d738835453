package apply

import (
	"fmt"
	"slices"
)

// fill gives a new row the values of the table's `fill`, in those columns that it lacks, and in
// required ones where it has NULL.
func (a *attempt) fill(t *table, key []any, r *row) error {
	for _, f := range t.Fill {
		has := slices.Contains(r.has, f.Column)
		if has && (r.values[f.Column] != nil || !t.Columns[f.Column].NotNull) {
			continue
		}
		args := map[string]any{"node": a.node.Name}
		for i, v := range r.values {
			args[fmt.Sprint("c", i)] = v
		}
		if err := a.flush(); err != nil { // the SQL may read what the transaction has written
			return err
		}
		var filled any
		if _, err := a.ledger.Tx.Run(f.SQL, args, func(row []any) error {
			filled = row[0]
			return nil
		}); err != nil {
			return refused(err, t, key)
		}
		filled, err := a.session.DB.Canonical(&t.Columns[f.Column], filled)
		if err != nil {
			return refused(err, t, key)
		}
		r.values[f.Column] = filled
		if !has {
			r.has = append(slices.Clip(r.has), f.Column)
		}
	}
	return nil
}
