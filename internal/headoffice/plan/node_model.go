package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/atnode"
	"github.com/satchel/satchel/internal/model/schema"
)

// nodeVersion returns the oldest version of the nodes' database that their schema must work with.
func (b *binder) nodeVersion() atnode.Version {
	stated := b.file.NodeSQLite
	if stated.Line == 0 {
		return atnode.DefaultTarget(b.previous.Node)
	}
	version := atnode.Version(stated.Value)
	if version < atnode.OldestVersion {
		b.faults.Add(stated.Line, "a node needs SQLite %s or later; raise `node_sqlite`", atnode.OldestVersion)
	}
	return version
}

// buildModel creates the nodes' whole schema in the empty model, and so checks that a node can create it.
func (b *binder) buildModel(model atnode.Model, tables []*draft) {
	b.planLocalTables(model)
	if b.failure != nil || b.faults.Err() != nil {
		return
	}
	b.failure = model.CreatePublicObjects()
	if b.failure != nil {
		return
	}
	tables = slices.Concat(tables, b.local)
	b.dropClashingIndexes(tables)
	for _, d := range tables {
		b.addReferences(d)
		b.shareFills(d)
		if err := model.CreateTable(d.node); err != nil {
			b.faults.Add(d.entry.Line, "a node cannot create table %s: %v; `omit` the column at fault", d.Label, err)
			return
		}
	}
	b.addViews(model)
	b.checkNodeSQL(model)
	if b.faults.Err() == nil {
		b.bindNodeRequests(model)
	}
}

// dropClashingIndexes drops each index whose name, at a node, a table or another index has.
func (b *binder) dropClashingIndexes(tables []*draft) {
	taken := nameSet{}
	for _, d := range tables {
		taken.add(d.node.Name)
	}
	for _, d := range tables {
		d.node.Indexes = slices.DeleteFunc(d.node.Indexes, func(index schema.Index) bool {
			clash := index.Name != "" && taken.has(index.Name)
			if clash {
				b.warn("nodes do not get index %s of %s, since the name is taken there; rename the index",
					index.Name, d.Label)
			}
			taken.add(index.Name)
			return clash
		})
	}
}

// checkNodeSQL runs `node_sql` on the model, and checks that a node can then still write to each table.
func (b *binder) checkNodeSQL(model atnode.Model) {
	const remedy = "correct it, with the names that nodes have"
	file := b.file.NodeSQL
	if len(schema.NodeDialect.Statements(file.Value)) == 0 {
		return
	}
	use := usage{what: "node_sql", line: file.Line}
	for _, statement := range b.checkStatements(use, schema.NodeDialect, file.Value) {
		if err := model.Run(statement); err != nil {
			line := 1 + strings.Count(file.Value[:strings.Index(file.Value, statement)], "\n")
			b.faults.Add(file.Line, "node_sql does not run at a node: the statement on its line %d fails: %v; %s",
				line, err, remedy)
			return
		}
	}
	for _, t := range b.plan.Node.Tables {
		for _, err := range model.TryWrites(t) {
			b.faults.Add(file.Line, "after node_sql, a node cannot write to table %s: %v; %s", t.Name, err, remedy)
		}
	}
}
