package distribute

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
)

// freezeChangedLists runs the lists that may have changed. With needsFreshQueries, it returns errQueryStale
// if a query's table is behind the tables that the query reads.
func (d *Distribution) freezeChangedLists(needsFreshQueries bool) error {
	touched, err := d.ledger.Tx.Touched(hasQueries(d.plan))
	if err != nil {
		return err
	}
	isStale := func(t *plan.Table) bool { return t.Query != nil && readsAny(*t.Query, touched) }
	if needsFreshQueries && slices.ContainsFunc(d.plan.Tables, isStale) {
		return errQueryStale
	}
	registry, err := d.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return err
	}
	runsAll := d.plan.Fresh || registry != d.state.Registry
	touched = append(touched, d.state.Stale...)
	d.state.Registry = registry
	d.state.Stale = nil
	d.listsChecked = runsAll || len(touched) > 0

	var lists []*plan.List
	for _, list := range d.plan.Lists {
		if runsAll || list.Volatile || readsAny(list.Query, touched) {
			lists = append(lists, list)
		}
	}
	d.listChanges, err = freezeLists(d.ledger, d.router, lists, d.outbox)
	return err
}

// freezeLists runs lists, so that the router goes by their results. It returns the changed pairs, by list.
func freezeLists(l ledger.Ledger, router *routing.Router, lists []*plan.List, sink routing.Sink,
) (map[string][]access.Pairing, error) {
	changes := map[string][]access.Pairing{}
	if len(lists) == 0 {
		return changes, nil
	}
	ids, err := l.Nodes().IDsByName()
	if err != nil {
		return nil, err
	}
	for _, list := range lists {
		run := func(pair func(engine.NodeID, any)) error { return runList(l, list, ids, pair) }
		changed, err := router.Freeze(list, sink, run)
		if err != nil {
			return nil, fmt.Errorf("run the list %s: %w", list.Name, err)
		}
		if len(changed) > 0 {
			changes[list.ID] = changed
		}
	}
	return changes, nil
}

// runList gives each pair of a node and a value that a list's query returns. It ignores unknown nodes.
func runList(l ledger.Ledger, list *plan.List, ids map[string]engine.NodeID, pair func(engine.NodeID, any)) error {
	each := func(row []any) error {
		name, _ := value.Text.Convert(row[0]).(string)
		if id, known := ids[name]; known {
			pair(id, row[len(row)-1])
		}
		return nil
	}
	if !list.PerNode {
		_, err := l.Tx.Run(list.SQL, nil, each)
		return err
	}
	for name := range ids {
		if _, err := l.Tx.Run(list.SQL, map[string]any{"node": name}, each); err != nil {
			return err
		}
	}
	return nil
}
