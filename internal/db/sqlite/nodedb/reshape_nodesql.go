package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// parseNodeSQL splits node_sql into statements. One that creates an object has its kind and name.
// node_sql runs within a transaction, so its own BEGIN and COMMIT are left out.
func parseNodeSQL(script string) (statements []object) {
	for _, sql := range sqltext.SQLite.Statements(script) {
		tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))
		if tokens[0].Is("BEGIN", "COMMIT", "END") {
			continue
		}
		kind, name := createdObject(tokens)
		statements = append(statements, object{kind: kind, name: name, sql: sql})
	}
	return statements
}

// createdObject returns the kind and the name of the object that a statement creates, if any.
func createdObject(tokens []sqltext.Token) (kind, name string) {
	isKind := func(t sqltext.Token) bool { return t.Is("TABLE", "INDEX", "VIEW", "TRIGGER") }
	at := slices.IndexFunc(tokens[:min(3, len(tokens))], isKind)
	if !tokens[0].Is("CREATE") || at <= 0 || at+2 >= len(tokens) {
		return "", ""
	}
	rest := tokens[at+1:]
	if rest[0].Is("IF") && len(rest) > 4 { // IF NOT EXISTS
		rest = rest[3:]
	}
	if rest[1].Is(".") && len(rest) > 2 { // the name of a database
		rest = rest[2:]
	}
	return strings.ToLower(tokens[at].Text), rest[0].Name()
}

// executedNodeSQL returns the statements of node_sql that have run here. One that created an
// object has its kind and name.
func (d *DB) executedNodeSQL() (all []object, err error) {
	err = d.conn.Query("SELECT type, name, statement FROM satchel_node_sql ORDER BY rowid", func(row []any) error {
		all = append(all, object{kind: text(row[0]), name: text(row[1]), sql: text(row[2])})
		return nil
	})
	return all, err
}

// dropNodeSQL drops the objects that node_sql created by a statement which it no longer has.
// An ordinary table that holds rows stays.
func (r *schemaChange) dropNodeSQL() error {
	executed, err := r.d.executedNodeSQL()
	if err != nil {
		return err
	}
	wanted := parseNodeSQL(r.to.SQL)
	for _, o := range slices.Backward(executed) {
		if slices.ContainsFunc(wanted, sameSQL(o)) {
			continue
		}
		holdsRows, err := r.d.holdsRows(o)
		if err != nil {
			return err
		}
		if holdsRows {
			continue
		}
		if o.name != "" {
			if err := r.d.drop(o); err != nil {
				return fmt.Errorf("node_sql: drop %s %s: %w", o.kind, o.name, err)
			}
		}
		if err := r.d.exec("DELETE FROM satchel_node_sql WHERE statement = ?", o.sql); err != nil {
			return err
		}
	}
	return nil
}

// holdsRows reports whether an object is an ordinary table with rows.
func (d *DB) holdsRows(o object) (bool, error) {
	found, _, err := d.lookup(o.kind, o.name)
	if err != nil {
		return false, err
	}
	if o.kind != "table" || !strings.HasPrefix(found.sql, "CREATE TABLE") {
		return false, nil
	}
	rows, err := d.conn.Int("SELECT EXISTS (SELECT 1 FROM " + sqlite.InMain(o.name) + ")")
	return rows == 1, err
}

// nodeSQLRun is one pass through the statements of node_sql.
type nodeSQLRun struct {
	d     *DB
	adopt bool
	// executed has the statements that had run before this pass.
	executed []object
	// newTables has the folded names of the tables that this pass has created.
	newTables []string
	// searchTables names the new search tables that index another table, and have yet to be filled.
	searchTables []string
}

// runNodeSQL creates the objects of node_sql that are missing. A statement that creates nothing
// runs once, and again only if it names a table that has just been created.
func (r *schemaChange) runNodeSQL() error {
	if r.from.SQL == r.to.SQL && !r.created {
		return nil
	}
	executed, err := r.d.executedNodeSQL()
	if err != nil {
		return err
	}
	run := &nodeSQLRun{d: r.d, adopt: r.adopt, executed: executed}
	for _, statement := range parseNodeSQL(r.to.SQL) {
		if err := run.runAndRecord(statement); err != nil {
			return err
		}
	}
	for _, name := range run.searchTables {
		if err := r.d.rebuildSearchIndex(name); err != nil {
			return fmt.Errorf("node_sql: fill %s: %w", name, err)
		}
	}
	return nil
}

// runAndRecord runs a statement if it is due, and records it in satchel_node_sql if it is new.
func (n *nodeSQLRun) runAndRecord(o object) error {
	again := slices.ContainsFunc(n.executed, sameSQL(o))
	created, err := n.runIfDue(o, again)
	// A statement that ran before and is refused now has lost its table to the hub's new schema.
	obsolete := again && isRefusal(err)
	if err != nil && !obsolete {
		firstLine, _, _ := strings.Cut(o.sql, "\n")
		return fmt.Errorf("node_sql: %s: %w", firstLine, err)
	}
	if created && o.kind == "table" {
		n.newTables = append(n.newTables, value.Fold(o.name))
		if externalContent(o.sql) != "" {
			n.searchTables = append(n.searchTables, o.name)
		}
	}
	if again {
		return nil
	}
	if !created {
		o = object{sql: o.sql} // dropNodeSQL must not drop what the statement did not create
	}
	return n.d.exec("INSERT INTO satchel_node_sql VALUES (?, ?, ?)", o.sql, o.kind, o.name)
}

// runIfDue runs a statement if it is due, and reports whether that created an object. again says
// that the statement has run before.
func (n *nodeSQLRun) runIfDue(o object, again bool) (created bool, err error) {
	if o.name == "" {
		if again && !mentionsAny(o.sql, n.newTables) {
			return false, nil
		}
		return false, n.d.conn.Script(o.sql)
	}
	existing, taken, err := n.d.lookup(o.kind, o.name)
	if err != nil {
		return false, err
	}
	hasItsName := func(old object) bool { return nameOf(old.kind, old.name) == nameOf(o.kind, o.name) }
	if taken && (again || n.adopt || slices.ContainsFunc(n.executed, hasItsName)) {
		return false, nil
	}
	err = n.d.conn.Script(o.sql)
	if taken && isRefusal(err) {
		return false, schemaError("the node has its own %s named %s; rename or drop it, and sync again",
			existing.kind, existing.name)
	}
	if err != nil {
		return false, err
	}
	return !taken, nil
}

// mentionsAny reports whether a statement has one of some folded names.
func mentionsAny(sql string, tables []string) bool {
	return slices.ContainsFunc(sqltext.SQLite.Tokens(sql), func(token sqltext.Token) bool {
		isName := token.Kind == sqltext.Word || token.Kind == sqltext.Quoted
		return isName && slices.Contains(tables, value.Fold(token.Name()))
	})
}

// externalContent returns the table that a search (FTS) table indexes, if the search table keeps
// no text of its own, and otherwise "".
func externalContent(create string) string {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(create))
	isSearchModule := func(t sqltext.Token) bool { return t.Is("fts4", "fts5") }
	if !slices.ContainsFunc(tokens, isSearchModule) || !tokens[1].Is("VIRTUAL") {
		return ""
	}
	for i := range len(tokens) - 2 {
		if table := tokens[i+2]; tokens[i].Is("content") && tokens[i+1].Is("=") && table.Kind != sqltext.Symbol {
			return table.Name()
		}
	}
	return ""
}

// rebuildSearchIndex fills a search table anew from its external content.
func (d *DB) rebuildSearchIndex(search string) error {
	return d.conn.Script(fmt.Sprintf("INSERT INTO main.%[1]s (%[1]s) VALUES ('rebuild')", sqlite.Quote(search)))
}
