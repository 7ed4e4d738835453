package office

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// List is a distribution list or a parameter, as a cycle froze it.
type List struct {
	Name string `json:"name"`
	// Pairs are in order of value, and then of node. A list of nodes alone has no values.
	Pairs []Pair `json:"pairs"`
}

// Pair is an entry of a List.
type Pair struct {
	Node  string           `json:"node"`
	Value *rejects.Literal `json:"value,omitempty"`
}

// Lists returns the lists of the installed rules, as a cycle within `retain` froze them.
// Cycle 0 means the last cycle.
func (rt *Routing) Lists(ctx context.Context, cycle txfile.Cycle) (lists []List, err error) {
	err = rt.store.read(ctx, func(v *view) error {
		lists, err = v.listsAt(cycle)
		return err
	})
	return lists, err
}

func (v *view) listsAt(cycle txfile.Cycle) (lists []List, err error) {
	p, err := v.plan()
	if err != nil {
		return nil, err
	}
	if cycle == 0 {
		cycle = v.state.Cycle
	} else if cycle < v.state.Horizon || cycle > v.state.Cycle {
		oldest := max(v.state.Horizon, 1)
		return nil, notFoundError(fmt.Sprintf("the hub has the lists of cycles %d to %d", oldest, v.state.Cycle))
	}
	nodes, err := v.ledger.Nodes().All()
	if err != nil {
		return nil, err
	}
	names := map[engine.NodeID]string{}
	for _, n := range nodes {
		names[n.ID] = n.Name
	}
	for _, l := range p.Lists {
		if since := v.state.Frozen[l.ID]; since == 0 || since > cycle {
			continue
		}
		frozen := map[value.Key][]byte{}
		err := v.ledger.Access().PairsAt(l.ID, cycle, func(key value.Key, nodes []byte) { frozen[key] = nodes })
		if err != nil {
			return nil, err
		}
		lists = append(lists, describeList(l, frozen, names))
	}
	return lists, nil
}

func describeList(l *plan.List, frozen map[value.Key][]byte, names map[engine.NodeID]string) List {
	list := List{Name: l.Name, Pairs: []Pair{}}
	byValue := func(a, b value.Key) int { return value.Kind{}.Compare(a.Value(), b.Value()) }
	for _, key := range slices.SortedFunc(maps.Keys(frozen), byValue) {
		start := len(list.Pairs)
		audience := access.ReadAudience(frozen[key])
		if audience == nil {
			continue
		}
		for _, id := range audience.Nodes {
			pair := Pair{Node: names[id]}
			if l.Column != nil {
				pair.Value = &rejects.Literal{Value: key.Value()}
			}
			list.Pairs = append(list.Pairs, pair)
		}
		slices.SortFunc(list.Pairs[start:], func(a, b Pair) int { return strings.Compare(a.Node, b.Node) })
	}
	return list
}
