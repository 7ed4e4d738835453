package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Satchel writes a node's schema with its own SQLite, and applications open it with theirs.
// This file keeps out of that schema what theirs cannot read, or would find corrupt.

// target is the oldest version of SQLite that nodes are made for.
type target sqlite.Version

// target returns the version that the rules name. Otherwise nodes keep what they have, since
// their applications can read that.
func (b *binder) target() target {
	if stated := b.Rules.NodeSQLite; stated.Line != 0 {
		if sqlite.Version(stated.Value) < sqlite.Oldest {
			b.Add(stated.Line, "a node needs SQLite %s or later; raise `node_sqlite`", sqlite.Oldest)
		}
		return target(stated.Value)
	}
	oldest := sqlite.Common
	for _, t := range b.Previous.Node.Tables {
		oldest = max(oldest, tableNeeds(t))
	}
	for _, view := range b.Previous.Node.Views {
		oldest = max(oldest, sqlite.NeedsOf(view.SQL).Syntax)
	}
	return target(oldest)
}

// has returns an error unless the target is this version or a later one.
func (t target) has(version sqlite.Version) error {
	if version <= sqlite.Version(t) {
		return nil
	}
	return fmt.Errorf("it needs SQLite %s (set `node_sqlite: %[1]s` if every node's application has that)", version)
}

// tableNeeds returns the first version that can open and write a table. A function in a
// default does not count: only an insert that leaves out the column calls it.
func tableNeeds(t *schema.Table) sqlite.Version {
	var needs sqlite.Version
	bare := *t
	bare.Columns = slices.Clone(t.Columns)
	for i := range bare.Columns {
		needs = max(needs, sqlite.NeedsOf(bare.Columns[i].Default).Syntax)
		bare.Columns[i].Default = ""
	}
	for _, statement := range append(sqlite.CreateIndexes(&bare), sqlite.CreateTable(&bare)) {
		needs = max(needs, sqlite.NeedsOf(statement).Version())
	}
	return needs
}

var errUnstable = errors.New("versions of SQLite disagree on what it works out, so one would find it corrupt " +
	"(index a STORED generated column instead)")

// tryTable is the function of that name, for all versions from the target on.
func (t target) tryTable(model *sqlite.Conn, table *schema.Table) error {
	if err := tryTable(model, table); err != nil {
		return err
	}
	if slices.ContainsFunc(table.Indexes, func(index schema.Index) bool { return sqlite.Unstable(table, index) }) {
		return errUnstable
	}
	return t.has(tableNeeds(table))
}

// tryDefault is the function of that name, for all versions from the target on.
func (t target) tryDefault(model *sqlite.Conn, sql string) error {
	if err := t.has(sqlite.NeedsOf(sql).Syntax); err != nil {
		return err
	}
	return tryDefault(model, sql)
}

// createView makes a view in the model, unless the target could not open a node that has it.
func (b *binder) createView(model *sqlite.Conn, sql string) error {
	if err := b.target().has(sqlite.NeedsOf(sql).Syntax); err != nil {
		return err
	}
	return model.Script(sql)
}

// fitTable gives a node's table, which has only its columns so far, a form that the target takes.
func (b *binder) fitTable(d *draft, model *sqlite.Conn, oldest target) {
	t := d.node
	t.WithoutRowID = t.WithoutRowID && keyIsFirst(t)
	if t.Strict && oldest.has(sqlite.WithStrict) != nil {
		relax(t)
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		if !slices.Contains(t.Key, i) && model.UsableCollation(c.Collation) != c.Collation {
			b.warn("nodes get %s.%s without its collation %s, which Satchel's SQLite lacks, and compare it letter for "+
				"letter; register it from a Go program that embeds Satchel", d.Label, c.Name, c.Collation)
			c.Collation = ""
		}
		if err := oldest.has(sqlite.NeedsOf(c.Default).Functions); err != nil {
			b.warn("an older SQLite at a node cannot use the default for column %s of %s: %v", c.Name, d.Label, err)
		}
	}
}

// strictChecks has the check for each type of a STRICT table. Before 3.32 a check sees a value
// before the column's affinity has converted it, so most cannot ask for its type.
var strictChecks = map[value.Affinity]string{
	value.Integer: "%[1]s = CAST(%[1]s AS INTEGER)", value.Real: "%[1]s = CAST(%[1]s AS REAL)",
	value.Text: "typeof(%s) <> 'blob'", value.None: "typeof(%s) IN ('blob', 'null')",
}

// relax makes an ordinary table of a STRICT one, with checks that refuse the same values.
func relax(t *schema.Table) {
	t.Strict = false
	for i := range t.Columns {
		c := &t.Columns[i]
		if strings.EqualFold(c.Type, "ANY") {
			c.Type = "" // elsewhere ANY would make numbers of text
			continue
		}
		if t.RowID && t.Key[0] == i {
			continue
		}
		check := fmt.Sprintf(strictChecks[c.Affinity], sqlite.Quote(c.Name))
		t.Checks = append(t.Checks, schema.Check{Expression: check})
	}
}
