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
	plan      *plan.Plan
	nodes     map[string]engine.NodeID
	counts    map[changeClass]int
	narrowing narrowing
}

// NewPreview routes under the plan, and stores nothing. After an error the transaction can go on.
// It sets RulesMayFail on each table of the plan whose log has values for which a `where` fails.
func NewPreview(l ledger.Ledger, p *plan.Plan, types engine.Types) (*Preview, error) {
	for {
		if err := l.Tx.Savepoint(); err != nil {
			return nil, err
		}
		preview, err := tryPreview(l, p, types)
		if err == nil {
			return preview, l.Tx.Release()
		}
		if undoErr := l.Tx.Undo(); undoErr != nil {
			return nil, errors.Join(err, undoErr)
		}
		failure, found := errors.AsType[*engine.ExpressionError](err)
		if !found {
			return nil, err
		}
		failure.Table.RulesMayFail = true
	}
}

func tryPreview(l ledger.Ledger, p *plan.Plan, types engine.Types) (*Preview, error) {
	nodes, err := l.Nodes().IDsByName()
	if err != nil {
		return nil, err
	}
	preview := &Preview{ledger: l, plan: p, nodes: nodes}
	if len(nodes) == 0 {
		return preview, nil
	}
	router := routing.New(p, types, l.Tx, l)
	sink := &countingSink{counts: map[changeClass]int{}}
	listChanges, err := freezeLists(l, router, p.Lists, sink)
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
	preview.counts = sink.counts
	preview.narrowing = newNarrowing(p, listChanges, &sink.losses)
	return preview, nil
}

// CheckLists returns the error with which a plan's lists would fail NewPreview.
func CheckLists(l ledger.Ledger, p *plan.Plan) error {
	nodes, err := l.Counters().Get(ledger.NodeCounter)
	if err != nil || nodes == 0 {
		return err
	}
	runner := &listRunner{ledger: l}
	for _, list := range p.Lists {
		if err := runner.run(list, func(engine.NodeID, any) {}); err != nil {
			return listFailure(list, err)
		}
	}
	return nil
}

// Withdraw withdraws now the waiting files that the next cycle would withdraw. They become garbage, and
// the next cycle sends the refreshes. It upgrades a snapshot, once it has read the files.
func (p *Preview) Withdraw(state *ledger.State) error {
	if len(p.nodes) == 0 {
		return p.ledger.Tx.Upgrade()
	}
	all, err := p.ledger.Incarnations().All()
	if err != nil {
		return err
	}
	withdrawn, err := p.narrowing.withdrawOutdated(p.ledger, state, all)
	if err != nil {
		return err
	}
	if err := p.ledger.Tx.Upgrade(); err != nil {
		return err
	}
	for _, i := range withdrawn {
		if err := dropWithdrawnFiles(p.ledger, i); err != nil {
			return err
		}
		if err := p.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

// Moves says who would gain and lose rows, in the order of nodes and then of tables.
func (p *Preview) Moves() []Move {
	type nodeTable struct {
		node  string
		table txfile.TableID
	}
	moves := map[nodeTable]Move{}
	for class, count := range p.counts {
		for name, id := range p.nodes {
			if class.op == txfile.Update || !class.to.Has(id) {
				continue
			}
			t := p.plan.Table(class.table)
			move := moves[nodeTable{name, t.ID}]
			move.Node = name
			move.Table = t.Label
			move.Anew = t.Reload
			if class.op == txfile.Insert {
				move.Gains += count
			} else {
				move.Loses += count
			}
			moves[nodeTable{name, t.ID}] = move
		}
	}
	return slices.SortedFunc(maps.Values(moves), func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Table, b.Table))
	})
}

// changeClass is the changes that a preview counts together.
type changeClass struct {
	to    *access.Audience
	table txfile.TableID
	op    txfile.Op
}

// countingSink is a routing.Sink that only counts changes, and keeps losses. It keeps no other history.
type countingSink struct {
	counts map[changeClass]int
	losses ledger.LossSet
}

func (s *countingSink) Send(to *access.Audience, c txfile.Change) error {
	s.counts[changeClass{to, c.Table, c.Op}]++
	return nil
}

func (s *countingSink) RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights) {
	s.losses.Add(ledger.Loss{Subject: subject, Key: key, Nodes: nodes, Rights: rights})
}

func (*countingSink) MarkArrival(*access.Audience)                           {}
func (*countingSink) RecordGain(access.Subject, value.Key, *access.Audience) {}
func (*countingSink) RecordEdit(txfile.TableID, value.Key, history.Edit)     {}
