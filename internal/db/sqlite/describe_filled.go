package sqlite

import (
	"slices"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
)

// describeFilled sets Filled for the tables whose triggers write a row in place of the one given.
func (c *Conn) describeFilled(db *schema.Database) error {
	const triggers = "SELECT tbl_name, sql FROM sqlite_master WHERE type = 'trigger' AND name NOT GLOB 'satchel_*'"
	return c.Query(triggers, func(row []any) error {
		t := db.Table(row[0].(string))
		if t == nil || t.Filled != nil || !replacesRow(row[1].(string), t.Name) {
			return nil
		}
		for i, column := range t.Columns {
			if !column.Generated && !slices.Contains(t.Key, i) {
				t.Filled = append(t.Filled, column.Name)
			}
		}
		return nil
	})
}

// replacesRow reports whether a trigger writes to its own table and skips the insert or
// update that set it off. Since it cannot change NEW, that is how it corrects a row before
// the constraints are checked.
func replacesRow(sql, table string) bool {
	tokens := sqltext.WithoutSpace(sqltext.SQLite.Tokens(sql))
	is := func(words ...string) func(sqltext.Token) bool {
		return func(t sqltext.Token) bool { return t.Is(words...) }
	}
	on := slices.IndexFunc(tokens, is("ON"))
	if on < 0 || slices.ContainsFunc(tokens[:on], is("AFTER", "DELETE")) {
		return false
	}
	var writes, skips bool
	for i := on + 2; i < len(tokens); i++ {
		target := tokens[i-1].Is("INTO", "UPDATE") || tokens[i-3].Is("UPDATE") && tokens[i-2].Is("OR")
		writes = writes || target && value.Fold(tokens[i].Name()) == value.Fold(table)
		skips = skips || tokens[i-2].Is("RAISE") && tokens[i].Is("IGNORE")
	}
	return writes && skips
}
