package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/merge"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// planNodeSchema works out the schema of nodes, and checks it by building it in a scratch database.
func (b *binder) planNodeSchema() {
	model, err := atnode.OpenModel(b.input.Extend, b.nodeVersion())
	if err != nil {
		b.failure = err
		return
	}
	defer model.Close()

	node := &schema.NodeSchema{SQL: b.file.NodeSQL.Value, Marks: b.db.Marks}
	b.plan.Node = node
	// The tables are in the order of their ids, so that reordering the rules makes no new version.
	tables := slices.SortedFunc(slices.Values(b.tables), func(a, b *draft) int { return cmp.Compare(a.ID, b.ID) })
	for _, d := range tables {
		b.checkWritable(d)
		b.startNodeTable(d)
		b.planNodeTable(d, model)
		node.Tables = append(node.Tables, d.node)
		if d.Bits != 0 {
			node.Leased = append(node.Leased, d.ID)
		}
	}
	if b.faults.Err() != nil {
		return
	}
	b.buildModel(model, tables)

	node.Version = b.previous.Node.Version
	if node.Version == 0 || !sameJSON(node, b.previous.Node) {
		node.Version++
	}
}

// sameJSON compares parts of plans as they are stored, where an empty list may be none.
func sameJSON(a, b any) bool {
	stored := func(v any) []byte {
		text, _ := json.Marshal(v) // plans hold nothing that JSON refuses
		return text
	}
	return bytes.Equal(stored(a), stored(b))
}

// startNodeTable sets d.node to a table that has its name and its options, and no columns yet.
func (b *binder) startNodeTable(d *draft) {
	name := cmp.Or(d.entry.As.Value, d.Name)
	if d.Query != nil {
		name = cmp.Or(d.entry.As.Value, d.Label)
	}
	if isReserved(name) || strings.HasPrefix(value.Fold(name), "sqlite_") {
		line := cmp.Or(d.entry.As.Line, d.entry.Line)
		b.faults.Add(line, "%s: names that start with satchel_ or sqlite_ are taken at nodes; "+
			"give the table another with `as`", name)
	}
	other := first(b.tables, func(t *draft) bool { return t.node != nil && sameName(t.node.Name, name) })
	if other != nil {
		line := cmp.Or(d.entry.As.Line, other.entry.As.Line, d.entry.Line)
		b.faults.Add(line, "tables %s and %s would both be %s at nodes; give one another name with `as`",
			other.Label, d.Label, name)
	}
	d.node = &schema.Table{
		ID:            d.ID,
		Name:          name,
		KeyUndeclared: d.KeyUndeclared,
		RowID:         d.RowID,
		WithoutRowID:  d.WithoutRowID && !d.KeyUndeclared,
		Strict:        d.Strict,
		Generator:     d.Generator,
		OnConflict:    d.OnConflict,
	}
}

// planNodeTable gives the node's table all but its foreign keys. Each part is tried by itself on the model,
// which is left empty.
func (b *binder) planNodeTable(d *draft, model atnode.Model) {
	d.addColumns()
	d.applyForms()
	d.addSerial()
	model.MakePortable(d.node)
	b.checkNodeColumns(d, model)
	if err := model.TryTable(d.node); err != nil {
		b.faults.Add(d.entry.Line, "a node cannot create table %s: %v; "+
			"`omit` the column at fault, or register what it needs", d.Label, err)
		return
	}
	b.dropFailingDefaults(d, model)
	d.generateColumns(model)
	b.addChecks(d, model)
	d.relaxConstraints()
	b.addIndexes(d, model)
}

// checkNodeColumns drops the collations that nodes lack, and warns of defaults that an older node cannot use.
func (b *binder) checkNodeColumns(d *draft, model atnode.Model) {
	t := d.node
	for i := range t.Columns {
		c := &t.Columns[i]
		if !slices.Contains(t.Key, i) && !model.HasCollation(c.Collation) {
			b.warn("nodes get %s.%s without its collation %s, which Satchel's SQLite lacks, and compare it letter for "+
				"letter; register it from a Go program that embeds Satchel", d.Label, c.Name, c.Collation)
			c.Collation = ""
		}
		if err := model.CheckFunctions(c.Default); err != nil {
			b.warn("an older SQLite at a node cannot use the default for column %s of %s: %v", c.Name, d.Label, err)
		}
	}
}

// dropFailingDefaults takes from the node's table each default that does not work at a node.
func (b *binder) dropFailingDefaults(d *draft, model atnode.Model) {
	for i := range d.node.Columns {
		c := &d.node.Columns[i]
		if c.Default == "" {
			continue
		}
		if err := model.TryDefault(c.Default); err != nil {
			b.warnLeftOut(d, "the default for column "+c.Name, err)
			c.Default = ""
		}
	}
}

// addChecks gives the node's table each of the hub's checks that works at a node.
func (b *binder) addChecks(d *draft, model atnode.Model) {
	t := d.node
	for _, check := range d.Checks {
		sql, sent := d.translate(check.Expression)
		if !sent {
			continue
		}
		check.Expression = sql
		trial := schema.Table{Name: t.Name, Columns: t.Columns, Checks: []schema.Check{check}}
		if err := model.TryPortableTable(&trial); err != nil {
			b.warnLeftOut(d, "the check ("+sql+")", err)
			continue
		}
		t.Checks = append(t.Checks, check)
	}
}

// addIndexes gives the node's table each of the hub's indexes that works at a node.
func (b *binder) addIndexes(d *draft, model atnode.Model) {
	t := d.node
	for _, atHub := range d.Indexes {
		index, sent := d.translateIndex(atHub)
		if !sent || isReserved(index.Name) {
			continue
		}
		trial := schema.Table{Name: t.Name, Columns: t.Columns, Indexes: []schema.Index{index}}
		if err := model.TryPortableTable(&trial); err != nil {
			b.warnLeftOut(d, indexLabel(index), err)
			continue
		}
		t.Indexes = append(t.Indexes, index)
	}
}

func (b *binder) warnLeftOut(d *draft, part string, cause error) {
	b.warn("nodes do not get %s of %s, which does not work there: %v", part, d.Label, cause)
}

func indexLabel(index schema.Index) string {
	if index.Name == "" {
		return "a UNIQUE constraint"
	}
	return "index " + index.Name
}

// addColumns gives the node's table a plain column for each field, and its key.
func (d *draft) addColumns() {
	t := d.node
	for i, c := range d.Columns {
		if d.nodeNames[i] == "" {
			continue
		}
		c.Name = d.nodeNames[i]
		c.Native = ""
		if c.Generated { // a row inserted at a node has no value for it yet
			c.Generated = false
			c.Expression = ""
			c.Stored = false
			c.NotNull = false
			c.Default = ""
		}
		if rule := d.Field(c.ID).Merge.Rule; merge.Commutes(rule) {
			c.Merge = rule
		}
		t.Columns = append(t.Columns, c)
	}
	for _, f := range d.Fields {
		if f.Column < 0 {
			c := schema.Column{ID: f.ID, Name: f.Name}
			if t.Strict {
				c.Type = "ANY"
			}
			t.Columns = append(t.Columns, c)
		}
	}
	t.Key, _ = d.nodeColumns(d.Key)
}

// generateColumns leaves to nodes the generated columns that they can compute.
func (d *draft) generateColumns(model atnode.Model) {
	for i, hub := range d.Columns {
		sql, sent := d.translate(hub.Expression)
		if sql == "" || !sent || d.nodeNames[i] == "" || slices.Contains(d.Key, i) {
			continue
		}
		c := &d.node.Columns[d.node.ColumnByID(hub.ID)]
		plain := *c
		c.Generated = true
		c.Expression = sql
		c.Stored = hub.Stored
		c.NotNull = hub.NotNull
		if err := model.TryPortableTable(d.node); err != nil {
			*c = plain
			continue
		}
		d.Fields = slices.DeleteFunc(d.Fields, func(f Field) bool { return f.ID == hub.ID })
	}
}

// nodeColumns returns the indexes of some of the hub's columns in the node's table, and whether nodes have
// them all.
func (d *draft) nodeColumns(columns []int) (at []int, sent bool) {
	at = collect(columns, func(c int) int {
		if c < 0 {
			return -1
		}
		return d.node.ColumnByID(d.Columns[c].ID)
	})
	return at, !slices.Contains(at, -1)
}

// translate returns an expression of the hub's schema with the names at nodes, and whether nodes have all the
// columns that it reads.
func (d *draft) translate(sql string) (translated string, sent bool) {
	_, sent = d.nodeColumns(columnsReadBy(schema.NodeDialect, d.atHub(), sql))
	return renameIn(schema.NodeDialect, sql, d.atHub(), d.node.Name, d.nodeNames), sent
}

// translateIndex returns an index with the names at nodes, and whether nodes have all the columns that it
// reads.
func (d *draft) translateIndex(index schema.Index) (translated schema.Index, sent bool) {
	index.Terms = slices.Clone(index.Terms)
	for i := range index.Terms {
		term := &index.Terms[i]
		if term.Expression != "" {
			term.Expression, sent = d.translate(term.Expression)
		} else if d.Column(term.Column) >= 0 {
			term.Column = d.nodeNames[d.Column(term.Column)]
			sent = term.Column != ""
		}
		if !sent {
			return index, false
		}
	}
	index.Where, sent = d.translate(index.Where)
	return index, sent
}

// addReferences gives the node's table each reference whose two ends nodes have. A reference to an upload-only
// table is no foreign key there, but pending work still depends on it and is renumbered through it.
func (b *binder) addReferences(d *draft) {
	for _, r := range d.References {
		parent := b.byFullName(r.Table)
		if parent == nil {
			continue
		}
		referred := collect(r.To, parent.Column)
		from, childSent := d.nodeColumns(r.Columns)
		to, parentSent := parent.nodeColumns(referred)
		if !childSent || !parentSent || !isUnique(parent.node, to) {
			continue
		}
		if len(parent.Rules) == 0 {
			r = schema.Reference{Columns: r.Columns, Undeclared: true, Loose: true}
		}
		if !r.Undeclared && !b.sendsParentWithChild(d, parent, r.Columns, referred) {
			d.dangling = append(d.dangling, d.Label+"("+strings.Join(d.Names(r.Columns), ", ")+") → "+parent.Label)
		}
		r.Columns = from
		r.Table = parent.node.Name
		r.To = parent.node.Names(to)
		r.OnDeleteSets = nil // only the hub uses this
		d.node.References = append(d.node.References, r)
	}
}

// isUnique reports whether columns are the key or a unique index, so that a foreign key may refer to them.
// SQLite refuses every write to a table whose foreign key refers to other columns.
func isUnique(t *schema.Table, columns []int) bool {
	if sameSet(t.Key, columns) {
		return true
	}
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		terms := collect(index.Terms, func(term schema.Term) int { return t.Column(term.Column) })
		return (index.Unique || index.Name == "") && index.Where == "" && sameSet(terms, columns)
	})
}
