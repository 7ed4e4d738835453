package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/internal/routing"
	"github.com/satchel/satchel/internal/rules"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
)

// Explanation says who holds a row, and by which rule. It goes by the row's
// values now, and by the lists as the last cycle froze them.
type Explanation struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	// Nodes hold the row. Everyone is set if any node added later will too.
	Nodes    []string `json:"nodes"`
	Everyone bool     `json:"everyone"`
	// Reasons has one for each rule. An upload-only table has none.
	Reasons []Reason `json:"reasons"`
}

// Reason is what one rule makes of a row.
type Reason struct {
	Rule string `json:"rule"`
	// Values are the row's in the columns that the rule goes by.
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

// Explain says who holds the row of a table with that key, whose values are
// converted by their columns' types.
func (h *Hub) Explain(ctx context.Context, table string, key ...any) (explanation Explanation, err error) {
	err = h.read(ctx, func(v *view) error {
		p, err := v.plan()
		if err != nil {
			return err
		}
		t := p.Named(table)
		if t == nil {
			return unknownTable(p, table)
		}
		converted, err := h.convertKey(t, key)
		if err != nil {
			return err
		}
		e := explainer{plan: p, router: routing.New(p, h.db, v.Ledger)}
		if e.ids, err = v.NodeIDs(); err != nil {
			return err
		}
		explanation, err = e.explain(t, converted)
		return err
	})
	return explanation, err
}

// convertKey converts a row's key by its columns' types.
func (h *Hub) convertKey(t *plan.Table, key []any) ([]any, error) {
	if len(key) != len(t.Key) {
		return nil, fmt.Errorf("the key of %s is (%s); give one value for each", t.Label, strings.Join(t.Names(t.Key), ", "))
	}
	converted := make([]any, len(key))
	for i, column := range t.Key {
		v, err := value.Of(key[i])
		if err == nil {
			v, err = h.db.Canonical(&t.Columns[column], v)
			if engine.Trouble(err) != nil {
				return nil, err
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s.%s cannot hold that value: %w", t.Label, t.Columns[column].Name, err)
		}
		converted[i] = v
	}
	return converted, nil
}

func noSuchRow(t *plan.Table, key []any) error {
	return notFound(fmt.Sprintf("the hub has no row %s %s", t.Label, value.ShowKey(key)))
}

func unknownTable(p *plan.Plan, name string) error {
	var known []string
	for _, t := range p.Tables {
		known = append(known, t.Label)
	}
	return notFound(fmt.Sprintf("the rules have no table %q; %s", name, rules.Suggest(name, known)))
}

type explainer struct {
	plan   *plan.Plan
	router *routing.Router
	ids    map[string]int64
}

func namesOf(a *routing.Audience, ids map[string]int64) []string {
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
	if err == nil && !found {
		err = noSuchRow(t, key)
	}
	for _, r := range reasons {
		reason := Reason{Rule: r.Rule.Text, Values: map[string]rejects.Literal{}, Excluded: !r.Passes, Nodes: namesOf(r.Nodes, e.ids)}
		for i, name := range t.Names(r.Rule.By) {
			reason.Values[name] = rejects.Literal{Value: r.Values[i]}
		}
		reason.More = max(len(r.Through)-maxThrough, 0)
		for _, other := range r.Through[:len(r.Through)-reason.More] {
			through, err := e.explain(e.plan.Table(r.Rule.Via), other)
			if err != nil {
				return explanation, err
			}
			reason.Through = append(reason.Through, through)
		}
		explanation.Everyone = explanation.Everyone || r.Nodes != nil && r.Nodes.Except
		explanation.Nodes, explanation.Reasons = append(explanation.Nodes, reason.Nodes...), append(explanation.Reasons, reason)
	}
	slices.Sort(explanation.Nodes)
	explanation.Nodes = slices.Compact(explanation.Nodes)
	return explanation, err
}
