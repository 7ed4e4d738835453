package distribute

import (
	"cmp"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/history"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/routing"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

// Move is what the next cycle does to one table of one node.
type Move struct {
	Node  string `json:"node"`
	Table string `json:"table"`
	Gains int    `json:"gains"`
	Loses int    `json:"loses"`
	// Anew is set if the node gets the table anew. Gains then counts all its rows.
	Anew bool `json:"anew,omitempty"`
}

// Preview works out who would gain and lose rows in a cycle under the plan. It
// changes nothing.
func Preview(l ledger.Ledger, p *plan.Plan, types engine.Types) ([]Move, error) {
	ids, err := l.NodeIDs()
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	router, counts := routing.New(p, types, l), counter{}
	if _, err := freeze(l, router, p.Lists, counts); err != nil {
		return nil, err
	}
	logged, err := l.Logged(p.Capture())
	if err == nil {
		err = router.Distribute(logged, nil, counts)
	}
	type place struct {
		node  string
		table txfile.TableID
	}
	moves := map[place]Move{}
	for sent, count := range counts {
		for name, id := range ids {
			if sent.op == txfile.Update || !sent.to.Has(id) {
				continue
			}
			t, move := p.Table(sent.table), moves[place{name, sent.table}]
			move.Node, move.Table, move.Anew = name, t.Label, t.Reload
			if sent.op == txfile.Insert {
				move.Gains += count
			} else {
				move.Loses += count
			}
			moves[place{name, sent.table}] = move
		}
	}
	return slices.SortedFunc(maps.Values(moves), func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Table, b.Table))
	}), err
}

type sending struct {
	to    *routing.Audience
	table txfile.TableID
	op    txfile.Op
}

// counter is a routing.Sink that only counts.
type counter map[sending]int

func (c counter) Send(to *routing.Audience, change txfile.Change) error {
	c[sending{to, change.Table, change.Op}]++
	return nil
}

func (counter) Bring(*routing.Audience)                                            {}
func (counter) Lose(routing.Subject, value.Key, *routing.Audience, routing.Rights) {}
func (counter) Note(txfile.TableID, value.Key, history.Edit)                       {}
