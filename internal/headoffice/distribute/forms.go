package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// speller gives the hub's rows the forms that they have at nodes, and notes the misfits in the plan.
type speller struct {
	plan *plan.Plan
	// tables has those of nodes that have any forms.
	tables map[txfile.TableID]*schema.Table
	// noted is set once the plan has a misfit that is not stored yet.
	noted bool
}

func newSpeller(p *plan.Plan) *speller {
	s := &speller{plan: p, tables: map[txfile.TableID]*schema.Table{}}
	for _, t := range p.Node.Tables {
		if t.HasForms() {
			s.tables[t.ID] = t
		}
	}
	return s
}

func (s *speller) spell(c txfile.Change) txfile.Change {
	t := s.tables[c.Table]
	if t == nil {
		return c
	}
	return t.Respell(c, func(column *schema.Column, v any) any {
		spelled, fits := column.Form.ToNode(v, column.Affinity)
		if !fits && c.Op != txfile.Delete && s.plan.Table(t.ID).RecordMisfit(column.Name, c.Key) {
			s.noted = true
		}
		return spelled
	})
}

// eachRow is Subsets.Each, with the rows and their keys as the node has them.
func (s *speller) eachRow(subsets *routing.Subsets, node int64, each func(*plan.Table, value.Key, txfile.Change) error) error {
	return subsets.Each(node, func(t *plan.Table, key value.Key, c txfile.Change) error {
		key, c = s.row(key, c)
		return each(t, key, c)
	})
}

// row returns a row of a subset, and its key, as nodes have them.
func (s *speller) row(key value.Key, c txfile.Change) (value.Key, txfile.Change) {
	atNode := s.tables[c.Table]
	if atNode == nil {
		return key, c
	}
	c = s.spell(c)
	return atNode.Row(c.Key).Key, c
}

// spelledSink is a routing.Sink whose changes pass through a speller.
type spelledSink struct {
	routing.Sink
	speller *speller
}

func (s spelledSink) Send(to *access.Audience, c txfile.Change) error {
	return s.Sink.Send(to, s.speller.spell(c))
}

// saveMisfits stores those that the cycle has found, and warns of all.
func (cy *cycle) saveMisfits() error {
	for _, t := range cy.Plan.Tables {
		for _, warning := range t.MisfitWarnings() {
			cy.Warn(warning)
		}
	}
	if !cy.speller.noted {
		return nil
	}
	return cy.ledger.Meta().SavePlan(cy.Plan)
}
