package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// nameNewTables warns of each table that has come since the last setup, and that no rule lists.
func (b *binder) nameNewTables() {
	b.plan.Others = []string{}
	listed := slices.Concat(b.tables, b.local)
	var fresh []string
	for _, t := range b.db.Tables {
		name := t.FullName()
		if t.Extension != "" || slices.ContainsFunc(listed, func(d *draft) bool { return d.FullName() == name }) {
			continue
		}
		b.plan.Others = append(b.plan.Others, name)
		known := slices.Contains(b.Previous.Others, name) || b.Previous.Named(name) != nil ||
			b.localBefore(t.Name) != nil
		if !known && b.Previous.Others != nil {
			fresh = append(fresh, name)
		}
	}
	for _, name := range fresh {
		b.warn("the new table %s is in no rule, so nodes do not get it; if they need it, list it under `tables`", name)
	}
}

// foreignSerial matches the types with which other databases generate a key, and SQLite does not.
var foreignSerial = regexp.MustCompile(`(?i)^(SMALL|BIG)?SERIAL\d?$|AUTO_INCREMENT`)

// refuseNullKeys refuses a key that is NULL in every row, or will be. SQLite allows that, and
// no two such rows could be told apart.
func (b *binder) refuseNullKeys() {
	for _, d := range b.tables {
		required := slices.ContainsFunc(d.Key, func(c int) bool { return d.Columns[c].NotNull })
		if required || d.RowID || d.WithoutRowID || d.Query != nil || !b.keyIsAlwaysNull(d) {
			continue
		}
		remedy := "fill it in, or add `key: [COLUMN, …]` with the columns that identify a row"
		if b.Dialect == sqltext.SQLite && len(d.Key) == 1 {
			remedy = "SQLite fills in only a key that is declared INTEGER PRIMARY KEY, so declare it so, " + remedy
		}
		b.Add(d.rule.Line, "the key of %s (%s) is always NULL, so its rows cannot be told apart; %s",
			d.Label, strings.Join(d.Names(d.Key), ", "), remedy)
	}
}

func (b *binder) keyIsAlwaysNull(d *draft) bool {
	tests := collect(d.Names(d.Key), func(name string) string { return sqlite.Quote(name) + " IS NOT NULL" })
	has := func(condition string) (found bool) {
		sql := fmt.Sprintf("SELECT 1 FROM %s WHERE %s LIMIT 1", sqlName(d.Table.Table), condition)
		_, err := b.tx.Run(sql, nil, func([]any) error {
			found = true
			return nil
		})
		if b.failure == nil {
			b.failure = err
		}
		return found
	}
	if has(strings.Join(tests, " OR ")) {
		return false
	}
	key := d.Columns[d.Key[0]]
	return has("1 = 1") || len(d.Key) == 1 && key.Default == "" && foreignSerial.MatchString(key.Type)
}
