package plan

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/schema"
)

// queryPrefix starts the name of each table that holds the rows of a `query`.
const queryPrefix = "satchel_query_"

// queryTable describes the table that will hold the rows of a `query`. It returns nil after a fault.
func (b *binder) queryTable(entry *rules.Table) *Table {
	use := usage{what: "the query of " + entry.Name, line: entry.Query.Line}
	sql, statement, ok := b.checkQuery(use, entry.Query.Value)
	if !ok {
		return nil
	}
	t := &schema.Table{Name: queryPrefix + entry.Name, Columns: statement.Columns}
	if limit := b.syntax.MaxNameLength; limit != 0 && len(t.Name) > limit {
		b.faults.Add(entry.Line, "the name of a query may have %d bytes; "+
			"shorten %s, and give nodes the long name with `as`", limit-len(queryPrefix), entry.Name)
		return nil
	}
	for i, c := range t.Columns {
		// SQLite tells a repeated name apart by adding a colon and a number.
		repeats := func(earlier schema.Column) bool {
			return sameName(c.Name, earlier.Name) || sameName(c.Name, earlier.Name+":1")
		}
		if at := slices.IndexFunc(t.Columns[:i], repeats); at >= 0 {
			b.faults.Add(use.line, "%s has two columns called %s; rename one with AS", use.what, t.Columns[at].Name)
			return nil
		}
	}
	query := b.newQuery(sql, statement)
	return &Table{Table: t, Label: entry.Name, Query: &query}
}

// newQuery returns the Query of a list or a table. It is Volatile if it reads a table that cannot be watched.
func (b *binder) newQuery(sql string, statement engine.Statement) Query {
	unwatchable := func(name string) bool {
		t := b.db.Table(name)
		return name != nodesTable && name != paramsTable && (t == nil || t.Unusable != "")
	}
	volatile := statement.Volatile || slices.ContainsFunc(statement.Reads, unwatchable)
	return Query{SQL: sql, Reads: statement.Reads, Volatile: volatile}
}

// defineQueries drops and creates the hub's tables that hold the rows of queries, so that they match this
// plan.
func (b *binder) defineQueries() {
	for _, p := range b.previousTables {
		if p.Query != nil && !p.isPaired() && b.failure == nil {
			_, b.failure = b.tx.Run(b.syntax.DropTable(p.atHub()), nil, nil)
		}
	}
	for _, d := range b.tables {
		if d.Query == nil || b.failure != nil {
			continue
		}
		b.indexRoutingColumns(d)
		if !d.keepsQueryTable() {
			d.Reload = true
			b.failure = b.tx.DefineQuery(d.atHub())
		}
	}
}

// keepsQueryTable reports whether the table that the previous plan made for a query can stay as it is.
func (d *draft) keepsQueryTable() bool {
	if !d.keepsID() || d.Name != d.previous.Name {
		return false
	}
	return slices.EqualFunc(d.Columns, d.previous.Columns, sameAtHub) && sameJSON(d.Indexes, d.previous.Indexes)
}

// sameAtHub reports whether two columns differ in no more than how nodes hold them.
func sameAtHub(a, b schema.Column) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Kind() == b.Kind() && a.Native == b.Native
}

// indexRoutingColumns indexes the `by` columns of a query's table, which the user cannot index.
func (b *binder) indexRoutingColumns(d *draft) {
	for _, rule := range d.entry.Send {
		rule = b.rewriteNodeTest(d, rule)
		by := collect(rule.By, d.Column)
		if rule.ReferencedBy == "" && len(by) > 0 && !slices.Contains(by, -1) && !isIndexed(d.atHub(), by) {
			name := fmt.Sprintf("satchel_by_%d_%d", d.ID, len(d.Indexes))
			d.Indexes = append(d.Indexes, schema.Index{Name: name, Terms: indexTerms(d.atHub(), by)})
		}
	}
}
