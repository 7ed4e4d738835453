package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/form"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// canonicalizeForms gives the values of a node's transactions the hub's spelling, wherever nodes have
// a form of their own. The values then compare with the hub's rows, and with work in an earlier form.
// A value that its column cannot hold stays as it is, to be refused in its turn.
func (cat *catalog) canonicalizeForms(txs []*Transaction) {
	if !slices.ContainsFunc(cat.plan.Tables, (*plan.Table).HasForms) {
		return
	}
	respell := func(column *schema.Column, v any) any {
		canonical, err := cat.types.Canonical(column, v)
		if err != nil {
			return v
		}
		return canonical
	}
	for _, tx := range txs {
		tx.convert(func(c txfile.Change) txfile.Change {
			if t := cat.tables[c.Table]; t != nil {
				return t.Respell(c, respell)
			}
			return c
		})
	}
}

// requestRunner returns what runs the SQL of requests in the open transaction.
func (s *Session) requestRunner() engine.Runner { return formRunner{s.ledger.Tx, s.Plan.Forms} }

// formRunner runs SQL whose arguments and results are in the nodes' forms.
type formRunner struct {
	tx    engine.Tx
	forms []form.Form
}

func (r formRunner) Run(sql string, args map[string]any, each engine.Each) ([]string, error) {
	return r.tx.RunIn(r.forms, sql, args, each)
}
