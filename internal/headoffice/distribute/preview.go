package distribute

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/value"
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

// Preview is the routing that a cycle would do now.
type Preview struct {
	ledger    ledger.Ledger
	nodes     map[string]int64
	counts    map[sending]int
	narrowing narrowing
}

// NewPreview routes under the plan, and stores nothing. After an error the transaction can go on.
// It marks as Failing each table of the plan whose log has values for which a `where` fails.
func NewPreview(l ledger.Ledger, p *plan.Plan, types engine.Types) (*Preview, error) {
	for {
		if err := l.Tx.Savepoint(); err != nil {
			return nil, err
		}
		preview, err := tryPreview(l, p, types)
		if err == nil {
			return preview, l.Tx.Release()
		}
		if failed := l.Tx.Undo(); failed != nil {
			return nil, errors.Join(err, failed)
		}
		failure, found := errors.AsType[*engine.ExpressionError](err)
		if !found {
			return nil, err
		}
		failure.Table.Failing = true
	}
}

func tryPreview(l ledger.Ledger, p *plan.Plan, types engine.Types) (*Preview, error) {
	nodes, err := l.Nodes().IDsByName()
	if err != nil || len(nodes) == 0 {
		return &Preview{ledger: l}, err
	}
	router, sink := routing.New(p, types, l.Tx, l), &counter{counts: map[sending]int{}}
	frozen, err := freeze(l, router, p.Lists, sink)
	if err != nil {
		return nil, err
	}
	logged, err := l.Tx.Logged(p.Capture())
	if err != nil {
		return nil, err
	}
	if err := router.Distribute(logged, nil, sink); err != nil {
		return nil, err
	}
	return &Preview{l, nodes, sink.counts, newNarrowing(p, frozen, sink.losses)}, nil
}

// Withdraw withdraws now the waiting files that the cycle would. They become litter, and
// the next cycle sends their refreshes.
func (p *Preview) Withdraw(state *ledger.State) error {
	if len(p.nodes) == 0 {
		return nil
	}
	all, err := p.ledger.Incarnations().All()
	if err != nil {
		return err
	}
	withdrawn, err := p.narrowing.withdrawOutdated(p.ledger, state, all)
	if err != nil {
		return err
	}
	for _, i := range withdrawn {
		if err := dropFiles(p.ledger, i); err != nil {
			return err
		}
		if err := p.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

// Moves says who would gain and lose rows.
func (p *Preview) Moves() []Move {
	type place struct {
		node  string
		table txfile.TableID
	}
	moves := map[place]Move{}
	for sent, count := range p.counts {
		for name, id := range p.nodes {
			if sent.op == txfile.Update || !sent.to.Has(id) {
				continue
			}
			t, move := p.narrowing.plan.Table(sent.table), moves[place{name, sent.table}]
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
	})
}

type sending struct {
	to    *access.Audience
	table txfile.TableID
	op    txfile.Op
}

// counter is a routing.Sink that only counts changes, and keeps losses.
type counter struct {
	counts map[sending]int
	losses []ledger.Loss
}

func (c *counter) Send(to *access.Audience, change txfile.Change) error {
	c.counts[sending{to, change.Table, change.Op}]++
	return nil
}

func (c *counter) RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights) {
	c.losses = append(c.losses, ledger.Loss{Subject: subject, Key: key, Nodes: nodes, Rights: rights})
}

func (*counter) MarkArrival(*access.Audience)                       {}
func (*counter) RecordEdit(txfile.TableID, value.Key, history.Edit) {}
