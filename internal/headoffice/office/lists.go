package office

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// List is a distribution list or a parameter, as a cycle froze it.
type List struct {
	Name string `json:"name"`
	// Pairs are by value, and then by node. A list of nodes alone has no values.
	Pairs []Pair `json:"pairs"`
}

// Pair is an entry of a List.
type Pair struct {
	Node  string           `json:"node"`
	Value *rejects.Literal `json:"value,omitempty"`
}

// Lists returns those of the installed rules, as a cycle within `retain` froze
// them, or with 0, as the last did.
func (rt *Routing) Lists(ctx context.Context, cycle uint64) (lists []List, err error) {
	err = rt.store.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		if cycle == 0 {
			cycle = v.state.Cycle
		} else if cycle < v.state.Horizon || cycle > v.state.Cycle {
			return notFound(fmt.Sprintf("the hub has the lists of cycles %d to %d", max(v.state.Horizon, 1), v.state.Cycle))
		}
		nodes, err := v.ledger.Nodes().All()
		names := map[int64]string{}
		for _, n := range nodes {
			names[n.ID] = n.Name
		}
		lists = nil
		for _, l := range p.Lists {
			if since := v.state.Frozen[l.ID]; err != nil || since == 0 || since > cycle {
				continue
			}
			frozen := map[value.Key][]byte{}
			err = v.ledger.Access().PairsAt(l.ID, cycle, func(key value.Key, nodes []byte) { frozen[key] = nodes })
			lists = append(lists, describeList(l, frozen, names))
		}
		return err
	})
	return lists, err
}

func describeList(l *plan.List, frozen map[value.Key][]byte, names map[int64]string) List {
	list := List{Name: l.Name, Pairs: []Pair{}}
	for _, key := range slices.SortedFunc(maps.Keys(frozen), func(a, b value.Key) int { return value.Kind{}.Compare(a.Value(), b.Value()) }) {
		audience, start := access.ReadAudience(frozen[key]), len(list.Pairs)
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
