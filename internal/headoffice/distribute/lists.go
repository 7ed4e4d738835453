package distribute

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
)

// freezeLists runs the lists that may have changed, and reports whether anything
// has said that they may. With strict, it returns errMoved if a query is behind.
func (cy *cycle) freezeLists(strict bool) (noticed bool, err error) {
	touched, err := cy.ledger.Tx.Touched(hasQueries(cy.Plan))
	if err != nil {
		return false, err
	}
	if strict && slices.ContainsFunc(cy.Plan.Tables, func(t *plan.Table) bool { return t.Query != nil && reads(*t.Query, touched) }) {
		return false, errMoved
	}
	registry, err := cy.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil {
		return false, err
	}
	all := cy.Plan.Fresh || registry != cy.state.Registry
	touched = append(touched, cy.state.Stale...)
	cy.state.Registry, cy.state.Stale = registry, nil
	lists := slices.DeleteFunc(slices.Clone(cy.Plan.Lists), func(l *plan.List) bool { return !all && !l.Volatile && !reads(l.Query, touched) })
	cy.frozen, err = freeze(cy.ledger, cy.router, lists, cy.outbox)
	return all || len(touched) > 0, err
}

// freeze runs lists, and returns how those that changed did.
func freeze(l ledger.Ledger, router *routing.Router, lists []*plan.List, sink routing.Sink) (map[string][]access.Pairing, error) {
	frozen := map[string][]access.Pairing{}
	if len(lists) == 0 {
		return frozen, nil
	}
	ids, err := l.Nodes().IDsByName()
	if err != nil {
		return nil, err
	}
	for _, list := range lists {
		changed, err := router.Freeze(list, sink, func(pair func(int64, any)) error { return runList(l, list, ids, pair) })
		if err != nil {
			return nil, fmt.Errorf("run the list %s: %w", list.Name, err)
		}
		if len(changed) > 0 {
			frozen[list.ID] = changed
		}
	}
	return frozen, nil
}

// runList gives the pairs of a list. Unknown nodes are ignored.
func runList(l ledger.Ledger, list *plan.List, ids map[string]int64, pair func(int64, any)) error {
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
