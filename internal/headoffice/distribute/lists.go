package distribute

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/line/mailbox"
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
	runner := &listRunner{ledger: l}
	for _, list := range lists {
		run := func(pair func(engine.NodeID, any)) error { return runner.run(list, pair) }
		changed, err := router.Freeze(list, sink, run)
		if err != nil {
			return nil, listFailure(list, err)
		}
		if len(changed) > 0 {
			changes[list.ID] = changed
		}
	}
	return changes, nil
}

func listFailure(list *plan.List, cause error) error {
	return fmt.Errorf("run the list %s: %w", list.Name, cause)
}

// shortList is the most values, and the most nodes, of a list for which only the nodes that it names are looked up.
const shortList = 1000

// listRunner runs lists, and turns the names in their rows into ids.
type listRunner struct {
	ledger ledger.Ledger
	// ids has all nodes, once a list has needed that.
	ids map[string]engine.NodeID
}

// run gives each pair of a node and a value that a list's query returns. It ignores unknown nodes.
func (r *listRunner) run(list *plan.List, pair func(engine.NodeID, any)) error {
	if r.ids != nil {
		return r.runWithAllNodes(list, pair)
	}
	valuesBefore, err := r.ledger.Access().CountPairs(list.ID, shortList+1)
	if err != nil {
		return err
	}
	if !list.PerNode && valuesBefore > 0 && valuesBefore <= shortList {
		return r.runShort(list, pair)
	}
	r.ids, err = r.ledger.Nodes().IDsByName()
	if err != nil {
		return err
	}
	return r.runWithAllNodes(list, pair)
}

// runShort keeps a list's rows until it has looked up their nodes.
func (r *listRunner) runShort(list *plan.List, pair func(engine.NodeID, any)) error {
	valuesOf := map[string][]any{}
	_, err := r.ledger.Tx.Run(list.SQL, nil, func(row []any) error {
		name := nodeNameIn(row)
		valuesOf[name] = append(valuesOf[name], row[len(row)-1])
		return nil
	})
	if err != nil {
		return err
	}
	ids, err := r.idsOf(slices.Collect(maps.Keys(valuesOf)))
	for name, id := range ids {
		for _, v := range valuesOf[name] {
			pair(id, v)
		}
	}
	return err
}

// idsOf returns the ids of at least the named nodes.
func (r *listRunner) idsOf(names []string) (map[string]engine.NodeID, error) {
	if len(names) > shortList {
		return r.ledger.Nodes().IDsByName()
	}
	isInvalid := func(name string) bool { return mailbox.CheckNodeName(name) != nil }
	return r.ledger.Nodes().IDsOf(slices.DeleteFunc(names, isInvalid))
}

func (r *listRunner) runWithAllNodes(list *plan.List, pair func(engine.NodeID, any)) error {
	each := func(row []any) error {
		if id, known := r.ids[nodeNameIn(row)]; known {
			pair(id, row[len(row)-1])
		}
		return nil
	}
	if !list.PerNode {
		_, err := r.ledger.Tx.Run(list.SQL, nil, each)
		return err
	}
	for name := range r.ids {
		if _, err := r.ledger.Tx.Run(list.SQL, map[string]any{"node": name}, each); err != nil {
			return err
		}
	}
	return nil
}

// nodeNameIn returns the name in a list's row, or "".
func nodeNameIn(row []any) string {
	name, _ := value.Text.Convert(row[0]).(string)
	return name
}
