package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
)

// narrowNodeSchema gives the nodes of a branch the schema from above, less what the branch's rules keep back.
func (b *binder) narrowNodeSchema() {
	above := b.above.Schema
	node := &schema.NodeSchema{Marks: above.Marks}
	b.plan.Node = node
	tables := slices.SortedFunc(slices.Values(b.tables), func(a, b *draft) int { return cmp.Compare(a.ID, b.ID) })
	for _, d := range tables {
		b.checkWritable(d)
		d.narrowTable(above.Table(d.ID))
		node.Tables = append(node.Tables, d.node)
		if d.Bits != 0 {
			node.Leased = append(node.Leased, d.ID)
		}
	}
	for _, d := range tables {
		b.addReferences(d)
	}
	for _, fill := range above.Fills {
		if t := node.Table(fill.Table); t != nil && t.ColumnByID(fill.Column) >= 0 {
			node.Fills = append(node.Fills, fill)
		}
	}
	b.passOnLocalTables()
	b.passOnObjects()

	// Applications know a schema by its version, so the nodes have the one from above for as long as they can.
	node.Version = b.previous.Node.Version
	if node.Version < above.Version || !sameJSON(node, b.previous.Node) {
		node.Version = max(node.Version+1, above.Version)
	}
}

// narrowTable sets d.node to the table from above, without its references and all that reads an omitted column.
func (d *draft) narrowTable(sent *schema.Table) {
	t := *sent
	t.Columns, t.Checks, t.Indexes, t.References = nil, nil, nil, nil
	d.node = &t
	for i, c := range sent.Columns {
		if d.nodeNames[i] == "" {
			continue
		}
		c.Merge = ""
		if f := d.Field(c.ID); f != nil && merge.Commutes(f.Merge.Rule) {
			c.Merge = f.Merge.Rule
		}
		t.Columns = append(t.Columns, c)
	}
	t.Key, _ = d.nodeColumns(d.Key)
	for _, check := range sent.Checks {
		if _, kept := d.translate(check.Expression); kept {
			t.Checks = append(t.Checks, check)
		}
	}
	for _, index := range sent.Indexes {
		if _, kept := d.translateIndex(index); kept {
			t.Indexes = append(t.Indexes, index)
		}
	}
}

// passOnLocalTables gives nodes every local table, without its references to what they lack.
func (b *binder) passOnLocalTables() {
	dangles := func(r schema.Reference) bool {
		parent := b.plan.Node.Named(r.Table)
		return b.above.Schema.Named(r.Table) != nil && (parent == nil || !hasColumns(parent, r.To))
	}
	for _, local := range b.above.Schema.Local {
		t := *local.Table
		t.References = slices.DeleteFunc(slices.Clone(t.References), dangles)
		local.Table = &t
		b.plan.Node.Local = append(b.plan.Node.Local, local)
	}
}

// passOnObjects gives nodes the views, node_sql and requests from above that work there, and then the branch's own.
func (b *binder) passOnObjects() {
	above, node := b.above.Schema, b.plan.Node
	node.Views, node.SQL, node.Requests = above.Views, above.SQL, maps.Clone(above.Requests)
	keepsBack := len(b.tables) < len(above.Tables) || len(b.omittedNames()) > 0
	if !keepsBack && b.file.NodeSQL.Value == "" && len(b.file.Requests) == 0 {
		return
	}
	model, err := atnode.OpenModel(b.input.Extend, atnode.DefaultTarget(above))
	if err != nil {
		b.failure = err
		return
	}
	defer model.Close()
	b.fail(model.CreatePublicObjects())
	for _, t := range node.Tables {
		b.fail(model.CreateTable(t))
	}
	for _, local := range node.Local {
		b.fail(model.CreateTable(local.Table))
	}
	node.Views = nil
	b.addViews(model)
	b.narrowNodeSQL(model)
	b.narrowNodeRequests(model)
	b.checkNodeSQL(model)
	if own := b.file.NodeSQL.Value; own != "" {
		node.SQL += "\n;\n" + own
	}
	b.bindNodeRequests(model)
}

// narrowNodeSQL runs the node_sql from above on the model, and leaves out each statement that does not work there.
func (b *binder) narrowNodeSQL(model atnode.Model) {
	var kept []string
	all := schema.NodeDialect.Statements(b.above.Schema.SQL)
	for _, statement := range all {
		if err := model.RunIfWritable(statement, b.plan.Node.Tables); err != nil {
			start, _, _ := strings.Cut(strings.TrimSpace(statement), "\n")
			b.warn("nodes do not get a statement of the node_sql from above (%s), which does not work there: %v",
				start, err)
			continue
		}
		kept = append(kept, statement)
	}
	if len(kept) < len(all) {
		b.plan.Node.SQL = strings.Join(kept, "\n;\n")
	}
}

// narrowNodeRequests leaves out the requests from above that do not compile on the model.
func (b *binder) narrowNodeRequests(model atnode.Model) {
	requests := b.plan.Node.Requests
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		request := requests[name]
		for _, statement := range schema.NodeDialect.Statements(request.SQL + "\n;" + request.Allow) {
			if _, err := model.Inspect(statement); err != nil {
				b.warn("nodes do not get the request %s from above, which does not work there: %v", name, err)
				delete(requests, name)
				break
			}
		}
	}
}
