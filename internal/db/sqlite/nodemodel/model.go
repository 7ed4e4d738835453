// Package nodemodel tries a node's schema on an empty SQLite database in memory, so that the hub
// sends only what works at a node. It implements the interfaces in atnode/model.go. Start at Model.
package nodemodel

import (
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// Model is a scratch database that stands for a node. atnode.Model describes its methods.
type Model struct {
	conn *sqlite.Conn
	// target is the oldest version of SQLite that nodes are made for.
	target sqlite.Version
}

// Open returns an empty Model.
func Open(extend sqlite.Extend, target sqlite.Version) (*Model, error) {
	conn, err := sqlite.Memory(extend)
	if err != nil {
		return nil, err
	}
	return &Model{conn: conn, target: target}, nil
}

// Close frees the database.
func (m *Model) Close() { m.conn.Close() }

// CreatePublicObjects creates stand-ins for the tables and views that Satchel gives applications.
func (m *Model) CreatePublicObjects() error {
	return m.conn.Script(`
CREATE TABLE satchel_next_id (name, id);
CREATE TABLE satchel_begin (label);
CREATE TABLE satchel_requests (id, name, args, state, result);
CREATE TABLE satchel_provisional (tx, label);
CREATE TABLE satchel_rejects (id, state, kind, label, message, changes);
CREATE TABLE satchel_renumbered (name, old_id, new_id)`)
}

// CreateTable creates a table with its indexes.
func (m *Model) CreateTable(t *schema.Table) error {
	statements := append([]string{sqlite.CreateTable(t)}, sqlite.CreateIndexes(t)...)
	return m.conn.Script(strings.Join(statements, ";\n"))
}

// TryTable creates a table, and rolls that back.
func (m *Model) TryTable(t *schema.Table) error {
	if err := m.conn.Script("BEGIN"); err != nil {
		return err
	}
	defer m.conn.Rollback()
	return m.CreateTable(t)
}

// TryDefault compiles an insert that uses a default, since SQLite looks for its functions only then.
func (m *Model) TryDefault(sql string) error {
	if err := m.require(sqlite.NeedsOf(sql).Syntax); err != nil {
		return err
	}
	if err := m.conn.Script("BEGIN"); err != nil {
		return err
	}
	defer m.conn.Rollback()
	trial := &schema.Table{Name: "trial", Columns: []schema.Column{{Name: "c", Default: sql}}}
	if err := m.CreateTable(trial); err != nil {
		return err
	}
	return compile(m.conn, "INSERT INTO trial DEFAULT VALUES")
}

// TryWrites compiles an insert, an update and a delete, since SQLite compiles a trigger only with a
// statement that fires it.
func (m *Model) TryWrites(t *schema.Table) (failures []error) {
	var set []string
	for _, c := range t.Columns {
		if !c.Generated {
			set = append(set, sqlite.Quote(c.Name)+" = NULL")
		}
	}
	name := sqlite.Quote(t.Name)
	writes := []string{
		"INSERT INTO " + name + " DEFAULT VALUES",
		"UPDATE " + name + " SET " + strings.Join(set, ", "),
		"DELETE FROM " + name,
	}
	for _, sql := range writes {
		if err := compile(m.conn, sql); err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}

// Run runs one of the user's statements.
func (m *Model) Run(statement string) error { return m.conn.Script(statement) }

// Inspect compiles one of the user's statements.
func (m *Model) Inspect(statement string) (engine.Statement, error) { return m.conn.Inspect(statement) }

// compile prepares one statement without running it.
func compile(conn *sqlite.Conn, sql string) error {
	statement, err := conn.Raw().Prepare(sql)
	if err != nil {
		return err
	}
	return statement.Close()
}
