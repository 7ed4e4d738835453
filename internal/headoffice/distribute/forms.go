package distribute

import (
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// formConverter gives the hub's values the forms that they have at nodes. It notes in the plan the misfits,
// which are the values that do not fit their column's form.
type formConverter struct {
	plan *plan.Plan
	// tables has the nodes' tables that have any forms.
	tables map[txfile.TableID]*schema.Table
	// hasNewMisfits is set once the plan has a misfit that is not stored yet.
	hasNewMisfits bool
}

func newFormConverter(p *plan.Plan) *formConverter {
	f := &formConverter{plan: p, tables: map[txfile.TableID]*schema.Table{}}
	for _, t := range p.Node.Tables {
		if t.HasForms() {
			f.tables[t.ID] = t
		}
	}
	return f
}

// convert returns a change as nodes have it.
func (f *formConverter) convert(c txfile.Change) txfile.Change {
	t := f.tables[c.Table]
	if t == nil {
		return c
	}
	return t.Respell(c, func(column *schema.Column, v any) any {
		converted, fits := column.Form.ToNode(v, column.Affinity)
		if !fits && c.Op != txfile.Delete {
			isNew := f.plan.Table(t.ID).RecordMisfit(column.Name, c.Key)
			f.hasNewMisfits = f.hasNewMisfits || isNew
		}
		return converted
	})
}

// convertRow returns a row of a subset, and its key, as nodes have them.
func (f *formConverter) convertRow(key value.Key, c txfile.Change) (value.Key, txfile.Change) {
	t := f.tables[c.Table]
	if t == nil {
		return key, c
	}
	c = f.convert(c)
	return t.Row(c.Key).Key, c
}

// convertingSink is a routing.Sink whose changes pass through a formConverter.
type convertingSink struct {
	routing.Sink
	converter *formConverter
}

// Send implements routing.Sink.
func (s convertingSink) Send(to *access.Audience, c txfile.Change) error {
	return s.Sink.Send(to, s.converter.convert(c))
}
