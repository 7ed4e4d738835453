package apply

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// table is a plan.Table, with what applying needs worked out in advance.
type table struct {
	*plan.Table
	// nodeName is the table's name in messages to nodes.
	nodeName string
	// fields has the columns that nodes have, indexed by column id.
	fields []*plan.Field
	// alwaysRead lists the columns that every read of a row includes.
	alwaysRead []int
	// children has the references that lead to this table, and parents has this table's own references.
	children []schema.Link
	parents  []parentLink
	// actions are the foreign keys' actions that a change to this table sets off.
	actions []action
	// partners has, for a column, the other columns of its `together` groups.
	partners map[txfile.ColumnID][]txfile.ColumnID
	// omits is set if the table has columns that nodes lack.
	omits bool
	// unlisted is set for a table that the rules do not list, and that only an action or a trigger reaches.
	unlisted bool
	// routedByHubValue is set where the hub fills in a column that routes the row, so that
	// the row can be authorised only once it is written.
	routedByHubValue bool

	// The rest is what the session has cached.

	history tableHistory
	keys    keyGuard
	// checkInputs is nil until it is needed.
	checkInputs *checkInputs
	// insertColumns are the columns of the last insert, for the next insert to share.
	insertColumns []int
	// defaults has the values of constant defaults.
	defaults map[txfile.ColumnID]any
}

// parentLink is one of a table's references, with the table that it leads to.
type parentLink struct {
	schema.Link
	parent *table
}

// prepareTables returns the plan's tables by id, and the schema by which changes depend on each other.
func prepareTables(p *plan.Plan) (map[txfile.TableID]*table, *depend.Schema) {
	tables := map[txfile.TableID]*table{}
	var described []*schema.Table
	for _, planned := range p.Tables {
		t := newTable(planned)
		if atNode := p.Node.Table(t.ID); atNode != nil {
			t.nodeName = atNode.Name
		}
		tables[t.ID] = t
		described = append(described, withMergeRules(planned))
	}
	for _, l := range schema.Links(described) {
		parent, child := tables[l.Parent.ID], tables[l.Child.ID]
		parent.children = append(parent.children, l)
		child.parents = append(child.parents, parentLink{l, parent})
		parent.alwaysRead = withColumns(parent.alwaysRead, l.Targets...)
		if len(l.Columns) > 1 { // a change may set only some columns of the reference
			child.alwaysRead = withColumns(child.alwaysRead, l.Columns...)
		}
	}
	prepareActions(p, tables)
	dependencies := depend.NewSchema(described)
	for id, t := range tables {
		dependencies.SetPartners(id, t.partners)
	}
	return tables, dependencies
}

// newTable returns a listed table, as yet without its links to other tables.
func newTable(planned *plan.Table) *table {
	t := &table{
		Table:      planned,
		nodeName:   planned.Label,
		fields:     make([]*plan.Field, int(planned.LastColumn)+1),
		alwaysRead: slices.Clone(planned.Routing),
		partners:   partnersOf(planned.Together),
	}
	for _, f := range slices.Concat(t.KeyFields, t.Fields) {
		t.fields[f.ID] = &f
	}
	filledByHub := func(column int) bool {
		f := t.fieldAt(column)
		return f == nil || f.Readonly && !slices.Contains(t.Key, column)
	}
	t.routedByHubValue = slices.ContainsFunc(t.Rules, func(r plan.Rule) bool {
		return slices.ContainsFunc(r.By, filledByHub)
	})
	t.omits = slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return t.field(c.ID) == nil && !c.Generated })
	return t
}

// withMergeRules returns a copy of a table's description in which each column has its merge rule.
func withMergeRules(planned *plan.Table) *schema.Table {
	described := *planned.Table
	described.Columns = slices.Clone(described.Columns)
	for _, f := range slices.Concat(planned.KeyFields, planned.Fields) {
		if f.Column >= 0 {
			described.Columns[f.Column].Merge = f.Merge.Rule
		}
	}
	return &described
}

// partnersOf returns, for each column of the groups, the other columns that share a group with it.
func partnersOf(groups [][]txfile.ColumnID) map[txfile.ColumnID][]txfile.ColumnID {
	if len(groups) == 0 {
		return nil
	}
	partners := map[txfile.ColumnID][]txfile.ColumnID{}
	for _, group := range groups {
		for i, id := range group {
			partners[id] = slices.Concat(partners[id], group[:i], group[i+1:])
		}
	}
	return partners
}

// field returns the field with that id, or nil if nodes have no such column.
func (t *table) field(id txfile.ColumnID) *plan.Field {
	if int(id) >= len(t.fields) {
		return nil
	}
	return t.fields[id]
}

// fieldAt returns the field of the column with that index, or nil if nodes lack the column.
func (t *table) fieldAt(column int) *plan.Field { return t.field(t.Columns[column].ID) }

// isComputed reports whether the hub works out a field's value, by a `compute` or as a generated column.
func (t *table) isComputed(f *plan.Field) bool { return f.Column < 0 || t.Columns[f.Column].Generated }

// isSum reports whether a column has the merge rule `add`.
func (t *table) isSum(id txfile.ColumnID) bool {
	f := t.field(id)
	return f != nil && f.Merge.Rule == merge.Add
}

// isTarget reports whether a foreign key refers to the column.
func (t *table) isTarget(column int) bool {
	return slices.ContainsFunc(t.children, func(l schema.Link) bool { return slices.Contains(l.Targets, column) })
}

// routedBy reports whether any of the columns decides who holds a row.
func (t *table) routedBy(columns []int) bool { return overlaps(columns, t.Routing) }

// columnIDs returns the ids of the columns that can be read.
func (t *table) columnIDs() (ids []txfile.ColumnID) {
	for _, c := range t.Columns {
		if c.Unusable == "" {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// writableColumn returns the index of the column with that id, or -1 unless the hub can update it.
func (t *table) writableColumn(id txfile.ColumnID) int {
	column := t.ColumnByID(id)
	if column < 0 || t.Columns[column].Generated || t.Columns[column].Unusable != "" || slices.Contains(t.Key, column) {
		return -1
	}
	return column
}

// mask returns the engine.Mask of some columns.
func (t *table) mask(columns []int) (mask engine.Mask) {
	for _, column := range columns {
		mask |= engine.Bit(t.Columns[column].ID)
	}
	return mask
}

// links returns the table's own references.
func (t *table) links() []schema.Link {
	links := make([]schema.Link, len(t.parents))
	for i, l := range t.parents {
		links[i] = l.Link
	}
	return links
}

// rowName returns the name of a row in a message.
func (t *table) rowName(key []any) string { return t.nodeName + " " + value.ShowKey(key) }

// withColumns appends the columns that a list lacks. It ignores -1, which stands for no column.
func withColumns(columns []int, more ...int) []int {
	for _, column := range more {
		if column >= 0 && !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// overlaps reports whether two lists have a column in common.
func overlaps(a, b []int) bool {
	for _, column := range a {
		if slices.Contains(b, column) {
			return true
		}
	}
	return false
}
