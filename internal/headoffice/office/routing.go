package office

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// Routing answers questions about which nodes hold which rows, and why. It only reads.
type Routing struct {
	options Options
	store   *store
}

// Explanation says whom the rules give a row to. It goes by the row's values now,
// and by the lists as the last cycle froze them. Holders says who has got it.
type Explanation struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	// Nodes names the nodes that the rules give the row to.
	Nodes []string `json:"nodes"`
	// Everyone is set if any node that is added later will get the row too.
	Everyone bool `json:"everyone"`
	// Reasons has a Reason for each rule. An upload-only table has none.
	Reasons []Reason `json:"reasons"`
}

// Reason is what one rule makes of a row.
type Reason struct {
	Rule string `json:"rule"`
	// Values has the row's values in the columns that the rule goes by.
	Values map[string]rejects.Literal `json:"values,omitempty"`
	// Excluded is set if the row fails the rule's `where`.
	Excluded bool     `json:"excluded,omitempty"`
	Nodes    []string `json:"nodes"`
	// Through explains the first few rows that this one goes with, and More counts the rest.
	Through []Explanation `json:"through,omitempty"`
	More    int           `json:"more,omitempty"`
}

// maxThrough bounds the referrers that one Reason explains.
const maxThrough = 5

// Explain says whom the rules give the row of a table with that key. The key is a value
// for each column, converted by its type, or one text as Satchel prints a key.
func (rt *Routing) Explain(ctx context.Context, table string, key ...any) (explanation Explanation, err error) {
	err = rt.store.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		t, converted, err := rt.findRow(v, p, table, key)
		if err != nil {
			return err
		}
		e := explainer{plan: p, router: routing.New(p, rt.store.db, v.ledger.Tx, v.ledger)}
		e.ids, err = v.ledger.Nodes().IDsByName()
		if err != nil {
			return err
		}
		explanation, err = e.explain(t, converted)
		return err
	})
	return explanation, err
}

func noSuchRow(t *plan.Table, key []any) error {
	return notFoundError(fmt.Sprintf("the hub has no row %s %s", t.Label, value.ShowKey(key)))
}

func unknownTable(p *plan.Plan, name string) error {
	var known []string
	for _, t := range p.Tables {
		known = append(known, t.Label)
	}
	return notFoundError(fmt.Sprintf("the rules have no table %q; %s", name, rules.Suggest(name, known)))
}

// explainer builds Explanations from one snapshot.
type explainer struct {
	plan   *plan.Plan
	router *routing.Router
	ids    map[string]engine.NodeID
}

func namesOf(a *access.Audience, ids map[string]engine.NodeID) []string {
	names := []string{}
	for name, id := range ids {
		if a.Has(id) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (e explainer) explain(t *plan.Table, key []any) (Explanation, error) {
	explanation := Explanation{Table: t.Label, Key: rejects.KeyText(key), Nodes: []string{}, Reasons: []Reason{}}
	reasons, found, err := e.router.Explain(t, key)
	if err != nil {
		return explanation, err
	}
	if !found {
		return explanation, noSuchRow(t, key)
	}
	for _, r := range reasons {
		reason, err := e.describeReason(t, r)
		if err != nil {
			return explanation, err
		}
		if r.Nodes != nil && r.Nodes.Except {
			explanation.Everyone = true
		}
		explanation.Nodes = append(explanation.Nodes, reason.Nodes...)
		explanation.Reasons = append(explanation.Reasons, reason)
	}
	slices.Sort(explanation.Nodes)
	explanation.Nodes = slices.Compact(explanation.Nodes)
	return explanation, nil
}

func (e explainer) describeReason(t *plan.Table, r routing.Reason) (Reason, error) {
	reason := Reason{
		Rule:     r.Rule.Text,
		Values:   map[string]rejects.Literal{},
		Excluded: !r.Passes,
		Nodes:    namesOf(r.Nodes, e.ids),
		More:     max(len(r.Through)-maxThrough, 0),
	}
	for i, name := range t.Names(r.Rule.By) {
		reason.Values[name] = rejects.Literal{Value: r.Values[i]}
	}
	for _, other := range r.Through[:len(r.Through)-reason.More] {
		through, err := e.explain(e.plan.Table(r.Rule.Via), other)
		if err != nil {
			return reason, err
		}
		reason.Through = append(reason.Through, through)
	}
	return reason, nil
}
