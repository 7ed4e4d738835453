package sqlite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

// A database may use functions, collations and modules that only its application has.

// describeMissing finds what of t cannot be read or written for want of any of them.
// It compiles statements that need all that the table's columns, checks, indexes and triggers do.
func (c *Conn) describeMissing(t *schema.Table) {
	table := "main." + Quote(t.Name)
	var set []string
	for i := range t.Columns {
		column := &t.Columns[i]
		name := Quote(column.Name)
		if slices.Contains(t.Key, i) && t.Unusable == "" {
			t.Unusable = explainMissing(c.tryCollation(column.Collation))
		}
		if column.Generated {
			column.Unusable = explainMissing(c.compiles("SELECT " + name + " FROM " + table))
		} else {
			set = append(set, name+" = "+name)
		}
	}
	for op, sql := range map[txfile.Op]string{
		txfile.Insert: "INSERT INTO " + table + " DEFAULT VALUES",
		txfile.Update: "UPDATE " + table + " SET " + strings.Join(set, ", "),
		txfile.Delete: "DELETE FROM " + table + " WHERE random()", // with no WHERE, SQLite looks at no index
	} {
		lack := explainMissing(c.compiles(sql))
		if lack == "" {
			continue
		}
		if t.Unwritable == nil {
			t.Unwritable = map[txfile.Op]string{}
		}
		t.Unwritable[op] = lack
	}
}

// UsableCollation returns the collation if this connection has it, and otherwise BINARY's "".
func (c *Conn) UsableCollation(collation string) string {
	if c.tryCollation(collation) != nil {
		return ""
	}
	return collation
}

func (c *Conn) tryCollation(collation string) error {
	if collation == "" {
		return nil
	}
	return c.compiles("SELECT '' < ''" + Collate(collation))
}

// WithRemedy adds the remedy to an error that comes of a missing function, collation or module.
// It adds nothing to an error that already has the remedy.
func WithRemedy(err error) error {
	failure, ok := errors.AsType[sqlite3.Error](err)
	if !ok || strings.Contains(err.Error(), explainMissing(failure)) {
		return err
	}
	return fmt.Errorf("%w: %s", err, explainMissing(failure))
}

func explainMissing(err error) string {
	if err == nil {
		return ""
	}
	for _, lack := range missingMessages {
		if _, name, found := strings.Cut(err.Error(), lack.message); found {
			name = strings.TrimSuffix(name, "()")
			return fmt.Sprintf("it needs the %s %s, which Satchel's SQLite lacks; %s", lack.kind, name, lack.remedy)
		}
	}
	return ""
}

const registerRemedy = "register it for every connection in a program that embeds Satchel, or drop what uses it"

// missingMessages are SQLite's messages for what only another connection has.
var missingMessages = []struct{ message, kind, remedy string }{
	{"no such function: ", "function", registerRemedy},
	{"unknown function: ", "function", registerRemedy},
	{"no such collation sequence: ", "collation", registerRemedy},
	{"no such tokenizer: ", "tokenizer", registerRemedy},
	{"unknown tokenizer: ", "tokenizer", registerRemedy},
	{"no such module: ", "module", registerRemedy + ", or for fts5, build with -tags sqlite_fts5"},
}
