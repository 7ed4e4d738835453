package nodedb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// statements splits node_sql. Each has a kind and a name if it creates something.
// It runs within a transaction, so those of its own are left out.
func statements(script string) (all []object) {
	for _, sql := range sqltext.SQLite.Statements(script) {
		tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))
		if tokens[0].Is("BEGIN", "COMMIT", "END") {
			continue
		}
		o := object{sql: sql}
		at := slices.IndexFunc(tokens[:min(3, len(tokens))], func(t sqltext.Token) bool { return t.Is("TABLE", "INDEX", "VIEW", "TRIGGER") })
		if tokens[0].Is("CREATE") && at > 0 && at+2 < len(tokens) {
			o.kind = strings.ToLower(tokens[at].Text)
			name := tokens[at+1:]
			if name[0].Is("IF") && len(name) > 4 {
				name = name[3:]
			}
			if name[1].Is(".") && len(name) > 2 {
				name = name[2:]
			}
			o.name = name[0].Name()
		}
		all = append(all, o)
	}
	return all
}

// ran returns the statements of node_sql that have run here. Those that created
// something have its kind and name.
func (d *DB) ran() (all []object, err error) {
	err = d.conn.Query("SELECT type, name, statement FROM satchel_node_sql ORDER BY rowid", func(row []any) error {
		all = append(all, object{kind: text(row[0]), name: text(row[1]), sql: text(row[2])})
		return nil
	})
	return all, err
}

func sameSQL(o object) func(object) bool {
	return func(other object) bool { return other.sql == o.sql }
}

// dropNodeSQL drops what node_sql created by a statement that it no longer has.
// An ordinary table that holds rows stays.
func (r *reshaping) dropNodeSQL() error {
	ran, err := r.ran()
	if err != nil {
		return err
	}
	wanted := statements(r.to.SQL)
	for _, o := range slices.Backward(ran) {
		if slices.ContainsFunc(wanted, sameSQL(o)) {
			continue
		}
		if precious, err := r.holdsRows(o); err != nil {
			return err
		} else if precious {
			continue
		}
		if o.name != "" {
			if err := r.drop(o); err != nil {
				return fmt.Errorf("node_sql: drop %s %s: %w", o.kind, o.name, err)
			}
		}
		if err := r.exec("DELETE FROM satchel_node_sql WHERE statement = ?", o.sql); err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) holdsRows(o object) (bool, error) {
	found, _, err := d.lookup(o.kind, o.name)
	if o.kind != "table" || !strings.HasPrefix(found.sql, "CREATE TABLE") {
		return false, err
	}
	rows, err := d.conn.Int("SELECT EXISTS (SELECT 1 FROM " + sqlite.InMain(o.name) + ")")
	return rows == 1, err
}

// runNodeSQL creates what is missing. A statement that creates nothing runs
// once, and again only if it names a table that has just been made anew.
func (r *reshaping) runNodeSQL() error {
	if r.from.SQL == r.to.SQL && !r.created {
		return nil
	}
	ran, err := r.ran()
	if err != nil {
		return err
	}
	var fresh, searches []string
	for _, o := range statements(r.to.SQL) {
		again := slices.ContainsFunc(ran, sameSQL(o))
		made, err := r.runStatement(o, again, ran, fresh)
		// What ran before and cannot now has lost its table to the hub's new schema.
		if err != nil && (!again || !refused(err)) {
			return fmt.Errorf("node_sql: %s: %w", strings.SplitN(o.sql, "\n", 2)[0], err)
		}
		if made && o.kind == "table" {
			fresh = append(fresh, value.Fold(o.name))
			if externalContent(o.sql) != "" {
				searches = append(searches, o.name)
			}
		}
		if !made {
			o.kind, o.name = "", ""
		}
		if !again {
			if err := r.exec("INSERT INTO satchel_node_sql VALUES (?, ?, ?)", o.sql, o.kind, o.name); err != nil {
				return err
			}
		}
	}
	for _, name := range searches {
		if err := r.reindex(name); err != nil {
			return fmt.Errorf("node_sql: fill %s: %w", name, err)
		}
	}
	return nil
}

// runStatement runs o if it is due, and reports whether that made an object.
func (r *reshaping) runStatement(o object, again bool, ran []object, fresh []string) (made bool, err error) {
	if o.name == "" {
		if again && !names(o.sql, fresh) {
			return false, nil
		}
		return false, r.conn.Script(o.sql)
	}
	found, taken, err := r.lookup(o.kind, o.name)
	if err != nil {
		return false, err
	}
	ours := slices.ContainsFunc(ran, func(old object) bool { return placeOf(old.kind, old.name) == placeOf(o.kind, o.name) })
	if taken && (again || ours || r.adopt) {
		return false, nil
	}
	err = r.conn.Script(o.sql)
	if taken && refused(err) {
		return false, drift("the node has its own %s named %s; rename or drop it, and sync again", found.kind, found.name)
	}
	return !taken && err == nil, err
}

// names reports whether a statement has one of the names, which are in lower case.
func names(sql string, tables []string) bool {
	return slices.ContainsFunc(sqltext.SQLite.Tokens(sql), func(token sqltext.Token) bool {
		return (token.Kind == sqltext.Word || token.Kind == sqltext.Quoted) && slices.Contains(tables, value.Fold(token.Name()))
	})
}

// externalContent returns the table that an FTS table indexes, if it keeps no
// text of its own.
func externalContent(create string) string {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(create))
	if !slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("fts4", "fts5") }) || !tokens[1].Is("VIRTUAL") {
		return ""
	}
	for i := range len(tokens) - 2 {
		if table := tokens[i+2]; tokens[i].Is("content") && tokens[i+1].Is("=") && table.Kind != sqltext.Symbol {
			return table.Name()
		}
	}
	return ""
}

func (d *DB) reindex(search string) error {
	return d.conn.Script(fmt.Sprintf("INSERT INTO main.%[1]s (%[1]s) VALUES ('rebuild')", sqlite.Quote(search)))
}
