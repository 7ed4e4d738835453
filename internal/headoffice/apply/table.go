package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/routing"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// table is a plan.Table, ready for applying.
type table struct {
	*plan.Table
	// nodeName is its name in what a node is told.
	nodeName string
	// fields is by id.
	fields []*plan.Field
	// alwaysRead lists the columns that every read of a row includes.
	alwaysRead []int
	// children has the references to it, and parents its own.
	children []schema.Link
	parents  []parentLink
	// actions are the foreign keys that a change to it sets off.
	actions []action
	// partners has, for a column, the others in its `together` groups.
	partners map[txfile.ColumnID][]txfile.ColumnID
	// omits is set if it has columns that nodes lack.
	omits bool
	// unlisted is set for a table that only an action reaches.
	unlisted bool
	history  tableHistory
	keys     keyGuard
	// routedByHubValue is set where the hub fills in a column that routes the row, so that
	// the row can be authorised only once it is written.
	routedByHubValue bool
	// insertColumns are those of the last insert, for the next to share.
	insertColumns []int
	defaults      map[txfile.ColumnID]any
}

// parentLink is a reference of a table's.
type parentLink struct {
	schema.Link
	parent *table
}

func prepareTables(p *plan.Plan) (map[txfile.TableID]*table, *depend.Schema) {
	tables := map[txfile.TableID]*table{}
	var described []*schema.Table
	for _, planned := range p.Tables {
		t := &table{Table: planned, nodeName: planned.Label, fields: make([]*plan.Field, int(planned.LastColumn)+1), alwaysRead: slices.Clone(planned.Routing)}
		if atNode := p.Node.Table(t.ID); atNode != nil {
			t.nodeName = atNode.Name
		}
		merging := *planned.Table
		merging.Columns = slices.Clone(merging.Columns)
		for _, f := range slices.Concat(t.KeyFields, t.Fields) {
			t.fields[f.ID] = &f
			if f.Column >= 0 {
				merging.Columns[f.Column].Merge = f.Merge.Rule
			}
		}
		for _, rule := range t.Rules {
			t.routedByHubValue = t.routedByHubValue || slices.ContainsFunc(rule.By, func(column int) bool {
				f := t.field(t.Columns[column].ID)
				return f == nil || f.Readonly && !slices.Contains(t.Key, column)
			})
		}
		t.omits = slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return t.field(c.ID) == nil && !c.Generated })
		t.partners = partnersOf(t.Together)
		tables[t.ID], described = t, append(described, &merging)
	}
	for _, l := range schema.Links(described) {
		parent, child := tables[l.Parent.ID], tables[l.Child.ID]
		parent.children, child.parents = append(parent.children, l), append(child.parents, parentLink{l, parent})
		parent.alwaysRead = withColumns(parent.alwaysRead, l.Targets...)
		if len(l.Columns) > 1 {
			child.alwaysRead = withColumns(child.alwaysRead, l.Columns...) // a change may set only a part of it
		}
	}
	prepareActions(p, tables)
	shape := depend.NewSchema(described)
	for id, t := range tables {
		shape.SetPartners(id, t.partners)
	}
	return tables, shape
}

func partnersOf(groups [][]txfile.ColumnID) map[txfile.ColumnID][]txfile.ColumnID {
	var partners map[txfile.ColumnID][]txfile.ColumnID
	for _, group := range groups {
		if partners == nil {
			partners = map[txfile.ColumnID][]txfile.ColumnID{}
		}
		for i, id := range group {
			partners[id] = slices.Concat(partners[id], group[:i], group[i+1:])
		}
	}
	return partners
}

// columnIDs returns those of the columns that can be read.
func (t *table) columnIDs() (ids []txfile.ColumnID) {
	for _, c := range t.Columns {
		if c.Unusable == "" {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// mask returns that of some columns.
func (t *table) mask(columns []int) (mask engine.Mask) {
	for _, column := range columns {
		mask |= engine.Bit(t.Columns[column].ID)
	}
	return mask
}

// isTarget reports whether a foreign key refers to the column.
func (t *table) isTarget(column int) bool {
	return slices.ContainsFunc(t.children, func(l schema.Link) bool { return slices.Contains(l.Targets, column) })
}

// links returns its references.
func (t *table) links() []schema.Link {
	links := make([]schema.Link, len(t.parents))
	for i, l := range t.parents {
		links[i] = l.Link
	}
	return links
}

// field returns the one with that id, or nil if nodes have none.
func (t *table) field(id txfile.ColumnID) *plan.Field {
	if int(id) >= len(t.fields) {
		return nil
	}
	return t.fields[id]
}

// withColumns adds the columns that a list lacks.
func withColumns(columns []int, more ...int) []int {
	for _, column := range more {
		if column >= 0 && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// row is some of a row's columns, each in its place in the table.
type row struct {
	values []any
	has    []int
	tests  []any
	// edits has those of its entries in the log, if searched is set.
	edits    []history.Edit
	searched bool
}

func (t *table) selection(columns []int) engine.Selection {
	return engine.Selection{Table: t.Table.Table, Columns: columns, Tests: t.Tests, Lock: true}
}

// rowFrom makes a row of what a selection gave.
func (t *table) rowFrom(columns []int, selected []any) *row {
	r := &row{values: make([]any, len(t.Columns)), has: columns, tests: selected[len(columns):]}
	for i, column := range columns {
		r.values[column] = selected[i]
	}
	return r
}

func (r *row) pick(columns []int) []any {
	picked := make([]any, len(columns))
	for i, column := range columns {
		picked[i] = r.values[column]
	}
	return picked
}

// routed returns what routing reads of a row, or nil for no row.
func (t *table) routed(r *row) routing.Row {
	if r == nil {
		return nil
	}
	routed := make(routing.Row, len(t.Routing)+len(t.Tests))
	for i, column := range t.Routing {
		routed[i] = r.values[column]
	}
	copy(routed[len(t.Routing):], r.tests)
	return routed
}

// routedBy reports whether any of the columns decides who holds a row.
func (t *table) routedBy(columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool { return slices.Contains(t.Routing, column) })
}

// rowName is how a message speaks of a row.
func (t *table) rowName(key []any) string { return t.nodeName + " " + value.ShowKey(key) }

// afterWrite returns a copy of a row as a write leaves it.
func (r *row) afterWrite(w engine.Write) *row {
	after := *r
	after.values = slices.Clone(r.values)
	for i, column := range w.Columns {
		after.values[column] = w.Values[i]
	}
	return &after
}

// writableColumn returns the index of a column that the hub can write, or -1.
func (t *table) writableColumn(id txfile.ColumnID) int {
	column := t.ColumnByID(id)
	if column < 0 || t.Columns[column].Generated || t.Columns[column].Unusable != "" || slices.Contains(t.Key, column) {
		return -1
	}
	return column
}

func (t *table) isSum(id txfile.ColumnID) bool {
	return t.field(id) != nil && t.field(id).Merge.Rule == merge.Add
}
