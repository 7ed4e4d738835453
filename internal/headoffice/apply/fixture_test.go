package apply

import (
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/renumber"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// The tests of judging need no database. They give an attempt its rows and their history by hand.

// plainTypes is a hub's database that holds values as nodes do. It has no rows, and begins no transaction.
type plainTypes struct{ engine.DB }

func (plainTypes) Canonical(_ *schema.Column, v any) (any, error) { return v, nil }

func (plainTypes) Compare(c *schema.Column, a, b any) (int, error) {
	return c.Kind().Compare(a, b), nil
}

// plannedTable returns a table whose first column is its key, and whose columns' ids are their indexes plus 1.
func plannedTable(id txfile.TableID, name string, columns ...string) *plan.Table {
	t := &plan.Table{Table: &schema.Table{ID: id, Name: name, Key: []int{0}}, Label: name, Accept: rules.All}
	for i, column := range columns {
		t.LastColumn++
		t.Columns = append(t.Columns, schema.Column{ID: t.LastColumn, Name: column})
		field := plan.Field{ID: t.LastColumn, Name: column, Column: i, Merge: rules.Merge{Rule: merge.Reject}}
		if i == 0 {
			t.KeyFields = append(t.KeyFields, field)
		} else {
			t.Fields = append(t.Fields, field)
		}
	}
	t.Columns[0].Affinity = value.Integer
	return t
}

// The nodes of these tests. The current transaction is number 10 of ana's incarnation 1.
const (
	anaID engine.NodeID = 1
	boID  engine.NodeID = 2
)

// The writers of a row's edits.
var (
	byOffice = engine.Writer{}
	byBo     = engine.Writer{Node: boID, Stamp: history.NewStamp(2, 4, 1)}
	// byAna is an earlier transaction of the same node, or a trigger that it fired.
	byAna = engine.Writer{Node: anaID, Stamp: history.NewStamp(1, 4, 1)}
	// byAnasRequest is the SQL of a request that ana made earlier.
	byAnasRequest = engine.Writer{Node: anaID, Stamp: byAna.Stamp | history.Requested}
)

// newTestAttempt returns an attempt at a transaction of ana's, with no changes yet.
func newTestAttempt(tables ...*plan.Table) *attempt {
	p := &plan.Plan{Tables: tables, Node: &schema.NodeSchema{}}
	s := newReader(Config{DB: plainTypes{}, Plan: p, State: &ledger.State{}, Now: time.Now}, &ledger.Ledger{})
	w := s.newWork(&ledger.Node{ID: anaID, Name: "ana"})
	w.renumbering = renumber.NewMap(w.catalog.dependencies)
	w.rejectIndex = depend.NewIndex(w.catalog.dependencies)
	a := w.newAttempt()
	a.rows = map[schema.Row]*row{}
	a.tx = &Transaction{Number: 10, writer: depend.Writer{Incarnation: 1, Tx: 10}}
	a.stamp = stampOf([]*Transaction{a.tx})
	return a
}

func updatedBy(w engine.Writer, columns ...txfile.ColumnID) history.Edit {
	return history.Edit{Kind: history.Updated, Writer: w, Changed: engine.ColumnsOf(columns...)}
}

// newsAfter returns the news of a row with those edits, for the attempt's transaction.
func newsAfter(a *attempt, t *table, edits ...history.Edit) (n news) {
	for _, e := range edits {
		a.addEdit(&n, a.tx, t, e)
	}
	return n
}

// numbersIn returns the change numbers of a set, in order.
func numbersIn(set map[int]bool) []int { return slices.Sorted(maps.Keys(set)) }
