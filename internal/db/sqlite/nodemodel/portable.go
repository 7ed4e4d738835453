package nodemodel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// Satchel writes a node's schema with its own SQLite, and applications open it with theirs.
// This file keeps out of that schema what an application's SQLite cannot read, or would find corrupt.

// DefaultTarget returns sqlite.Common, or a later version if the nodes' present schema needs one:
// their applications can evidently read that schema.
func DefaultTarget(node *schema.NodeSchema) sqlite.Version {
	target := sqlite.Common
	for _, t := range node.Tables {
		target = max(target, tableNeeds(t))
	}
	for _, view := range node.Views {
		target = max(target, sqlite.NeedsOf(view.SQL).Syntax)
	}
	return target
}

// require returns an error unless the target is this version or a later one.
func (m *Model) require(version sqlite.Version) error {
	if version <= m.target {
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

// TryPortableTable is TryTable for all versions from the target on.
func (m *Model) TryPortableTable(t *schema.Table) error {
	if err := m.TryTable(t); err != nil {
		return err
	}
	if slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return sqlite.Unstable(t, index) }) {
		return errUnstable
	}
	return m.require(tableNeeds(t))
}

// CheckFunctions returns an error if the target lacks a built-in function that sql calls.
func (m *Model) CheckFunctions(sql string) error { return m.require(sqlite.NeedsOf(sql).Functions) }

// HasCollation reports whether Satchel's SQLite has a collation.
func (m *Model) HasCollation(name string) bool { return m.conn.UsableCollation(name) == name }

// MakePortable takes WITHOUT ROWID and STRICT from a table where the target cannot have them.
func (m *Model) MakePortable(t *schema.Table) {
	t.WithoutRowID = t.WithoutRowID && keyIsFirst(t)
	if t.Strict && m.target < sqlite.WithStrict {
		replaceStrictByChecks(t)
	}
}

// RemoveUnstable takes from a table what some version of SQLite finds corrupt, and reports whether there was any.
func RemoveUnstable(t *schema.Table) (changed bool) {
	indexes := len(t.Indexes)
	t.Indexes = slices.DeleteFunc(t.Indexes, func(index schema.Index) bool { return sqlite.Unstable(t, index) })
	if t.WithoutRowID && !keyIsFirst(t) {
		t.WithoutRowID = false
		return true
	}
	return len(t.Indexes) != indexes
}

// keyIsFirst reports whether a table without a rowid would store its columns in their order.
// If not, the integrity_check of SQLite 3.40 reports NULLs that are not there.
func keyIsFirst(t *schema.Table) bool {
	for i, column := range t.Key {
		if column != i {
			return false
		}
	}
	return true
}

// strictChecks has the check for each type of a STRICT table. Before 3.32 a check sees a value
// before the column's affinity has converted it, so most cannot ask for its type.
var strictChecks = map[value.Affinity]string{
	value.Integer: "%[1]s = CAST(%[1]s AS INTEGER)",
	value.Real:    "%[1]s = CAST(%[1]s AS REAL)",
	value.Text:    "typeof(%s) <> 'blob'",
	value.None:    "typeof(%s) IN ('blob', 'null')",
}

// replaceStrictByChecks makes an ordinary table of a STRICT one, with checks that refuse the same values.
func replaceStrictByChecks(t *schema.Table) {
	t.Strict = false
	for i := range t.Columns {
		c := &t.Columns[i]
		if strings.EqualFold(c.Type, "ANY") {
			c.Type = "" // in an ordinary table, ANY would make numbers of text
			continue
		}
		if t.RowID && t.Key[0] == i {
			continue
		}
		check := fmt.Sprintf(strictChecks[c.Affinity], sqlite.Quote(c.Name))
		t.Checks = append(t.Checks, schema.Check{Expression: check})
	}
}

// CanAddColumn reports whether SQLite can add a column to a table that has rows.
func CanAddColumn(c schema.Column) bool {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(c.Default))
	tokens = slices.DeleteFunc(tokens, func(t sqltext.Token) bool { return t.Is("(", ")") })
	if len(tokens) == 2 && tokens[0].Is("+", "-") {
		tokens = tokens[1:]
	}
	switch {
	case c.Generated || len(tokens) > 1:
		return false
	case len(tokens) == 0 || tokens[0].Is("NULL"):
		return !c.NotNull
	}
	return !tokens[0].Is("CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP")
}
