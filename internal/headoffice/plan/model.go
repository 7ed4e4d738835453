package plan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// publicObjects stands in for what Satchel gives the applications at a node.
const publicObjects = `
CREATE TABLE satchel_next_id (name, id);
CREATE TABLE satchel_begin (label);
CREATE TABLE satchel_requests (id, name, args, state, result);
CREATE TABLE satchel_rejects (id, state, kind, label, message, changes);
CREATE TABLE satchel_renumbered (name, old_id, new_id)`

// build makes the empty model a node, and so proves what the nodes will be sent.
func (b *binder) build(model *sqlite.Conn, tables []*draft) {
	b.shapeLocal(model)
	if b.failure != nil || b.Err() != nil {
		return
	}
	b.failure = model.Script(publicObjects)
	if b.failure != nil {
		return
	}
	tables = slices.Concat(tables, b.local)
	b.separateIndexes(tables)
	for _, d := range tables {
		b.shapeReferences(d)
		b.shareFills(d)
		if err := create(model, d.node); err != nil {
			b.Add(d.rule.Line, "a node cannot create table %s: %v; `omit` the column at fault", d.Label, err)
			return
		}
	}
	b.shapeViews(model)
	b.proveNodeSQL(model)
	if b.Err() == nil {
		b.proveRequests(model)
	}
}

// separateIndexes drops each index whose name, at a node, a table or another index has.
func (b *binder) separateIndexes(tables []*draft) {
	taken := nameSet{}
	for _, d := range tables {
		taken.add(d.node.Name)
	}
	for _, d := range tables {
		d.node.Indexes = slices.DeleteFunc(d.node.Indexes, func(index schema.Index) bool {
			clash := index.Name != "" && taken.has(index.Name)
			if clash {
				b.warn("nodes do not get index %s of %s, since the name is taken there; rename the index", index.Name, d.Label)
			}
			taken.add(index.Name)
			return clash
		})
	}
}

func create(model *sqlite.Conn, t *schema.Table) error {
	return model.Script(strings.Join(append([]string{sqlite.CreateTable(t)}, sqlite.CreateIndexes(t)...), ";\n"))
}

// tryTable reports why a node could not create t.
func tryTable(model *sqlite.Conn, t *schema.Table) error {
	if err := model.Script("BEGIN"); err != nil {
		return err
	}
	defer model.Rollback()
	return create(model, t)
}

// tryDefault reports why a node could not use a default. SQLite itself looks
// for its functions only when a row is inserted.
func tryDefault(model *sqlite.Conn, sql string) error {
	if err := model.Script("BEGIN"); err != nil {
		return err
	}
	defer model.Rollback()
	if err := create(model, &schema.Table{Name: "trial", Columns: []schema.Column{{Name: "c", Default: sql}}}); err != nil {
		return err
	}
	return compile(model, "INSERT INTO trial DEFAULT VALUES")
}

// compile prepares one statement without running it.
func compile(model *sqlite.Conn, sql string) error {
	statement, err := model.Raw().Prepare(sql)
	if err != nil {
		return err
	}
	return statement.Close()
}

func (b *binder) proveNodeSQL(model *sqlite.Conn) {
	const remedy = "correct it, with the names that nodes have"
	file := b.Rules.NodeSQL
	if len(sqltext.SQLite.Statements(file.Value)) == 0 {
		return
	}
	for _, statement := range b.statements(usage{what: "node_sql", line: file.Line}, sqltext.SQLite, file.Value) {
		if err := model.Script(statement); err != nil {
			line := 1 + strings.Count(file.Value[:strings.Index(file.Value, statement)], "\n")
			b.Add(file.Line, "node_sql does not run at a node: the statement on its line %d fails: %v; %s", line, err, remedy)
			return
		}
	}
	// SQLite compiles a trigger only with a statement that fires it.
	for _, t := range b.plan.Node.Tables {
		var set []string
		for _, c := range t.Columns {
			if !c.Generated {
				set = append(set, sqlite.Quote(c.Name)+" = NULL")
			}
		}
		name := sqlite.Quote(t.Name)
		for _, sql := range []string{"INSERT INTO " + name + " DEFAULT VALUES", "UPDATE " + name + " SET " + strings.Join(set, ", "), "DELETE FROM " + name} {
			if err := compile(model, sql); err != nil {
				b.Add(file.Line, "after node_sql, a node cannot write to table %s: %v; %s", t.Name, err, remedy)
			}
		}
	}
}
