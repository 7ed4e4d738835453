package office

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Verify asks the named nodes, or with no names all nodes, to compare their rows with the hub's over
// their next syncs, and returns the nodes that it asked. Status shows what they found.
//
// With repair, the hub's rows win, and what a node had becomes one conflict reject. A repair that is
// under way stays a repair. Verify fails, having asked the nodes, if they compute another value for a
// generated column than the hub does.
func (ns *Nodes) Verify(ctx context.Context, repair bool, nodes ...string) ([]string, error) {
	if len(nodes) == 0 {
		err := ns.store.read(ctx, func(v *view) error {
			ids, err := v.ledger.Nodes().IDsByName()
			nodes = slices.Sorted(maps.Keys(ids))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	err := ns.changeLive(ctx, nodes, func(v *view, n *ledger.Node) error {
		return v.changeIncarnations(n, func(i *ledger.Incarnation) error {
			i.BeginCheck(repair || i.Checking() && i.Check.Repair, ns.options.Now())
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return nodes, ns.verifyComputed(ctx)
}

// verifyComputed compares the generated columns that nodes compute for themselves. Their values
// never travel, so nodes cannot compare them. The hub instead computes them as a node would.
func (ns *Nodes) verifyComputed(ctx context.Context) error {
	return ns.store.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		var failures []error
		for _, t := range p.Tables {
			failures = append(failures, ns.compareComputed(v.ledger.Tx, t, p.Node.Table(t.ID)))
		}
		return errors.Join(failures...)
	})
}

// compareComputed fails at the first row of t in which a node computes another value than the hub.
func (ns *Nodes) compareComputed(tx engine.Tx, t *plan.Table, atNode *schema.Table) error {
	if !slices.ContainsFunc(atNode.Columns, func(c schema.Column) bool { return c.Generated }) {
		return nil
	}
	var given, computed []int
	var names []string
	for _, c := range atNode.Columns {
		switch column := t.ColumnByID(c.ID); {
		case c.Generated:
			computed = append(computed, column)
		case column >= 0:
			given = append(given, column)
			names = append(names, c.Name)
		}
	}
	generator, err := atnode.NewGenerator(atNode, names, ns.options.Extend)
	if err != nil {
		return err
	}
	defer generator.Close()
	s := engine.Selection{Table: t.Table, Columns: slices.Concat(given, computed, t.Key)}
	return tx.Select(s, func(row []any) error {
		values := row[:len(given)]
		wanted := row[len(given):][:len(computed)]
		key := row[len(row)-len(t.Key):]
		for i, column := range given {
			values[i] = atNode.Columns[atNode.ColumnByID(t.Columns[column].ID)].InForm(values[i])
		}
		got, err := generator.Generate(values)
		if err != nil {
			return fmt.Errorf("a node cannot compute the generated columns of %s %s: %w",
				t.Label, value.ShowKey(key), err)
		}
		for i, column := range computed {
			if (value.Kind{}).Compare(got[i], wanted[i]) != 0 {
				return fmt.Errorf("%s.%s of row %s is %s at the hub, and nodes compute %s; "+
					"to send the hub's values, add the column to `omit` and name it under `compute`, "+
					"and run `satchel hub setup`",
					t.Label, t.Columns[column].Name, value.ShowKey(key), value.Show(wanted[i]), value.Show(got[i]))
			}
		}
		return nil
	})
}
