package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// canonicalizeForms gives the values of a node's transactions the hub's spelling, wherever nodes have
// a form of their own. So they compare with the hub's rows, and with work in an earlier form.
// A value that its column cannot hold stays as it is, to be refused in its turn.
func (cat *catalog) canonicalizeForms(txs []*Transaction) {
	if !slices.ContainsFunc(cat.plan.Tables, func(t *plan.Table) bool { return t.HasForms() }) {
		return
	}
	canonical := func(column *schema.Column, v any) any {
		if canonical, err := cat.types.Canonical(column, v); err == nil {
			return canonical
		}
		return v
	}
	for _, tx := range txs {
		tx.convert(func(c txfile.Change) txfile.Change {
			if t := cat.tables[c.Table]; t != nil {
				return t.Respell(c, canonical)
			}
			return c
		})
	}
}

// requestRunner returns what runs the SQL of requests, whose arguments and results are in the nodes' forms.
func (s *Session) requestRunner() protocol.Runner {
	if former, ok := s.ledger.Tx.(engine.Former); ok {
		return formedRunner{former, s.Plan.Forms}
	}
	return s.ledger.Tx
}

type formedRunner struct {
	tx    engine.Former
	forms []form.Form
}

func (r formedRunner) Run(sql string, args map[string]any, each engine.Each) ([]string, error) {
	return r.tx.RunIn(r.forms, sql, args, each)
}
