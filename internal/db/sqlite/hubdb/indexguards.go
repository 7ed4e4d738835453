package hubdb

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// Satchel writes with its own SQLite, and the application reads with another. So a transaction
// that applies work has temporary triggers which refuse a row whose entry in an unstable index
// the two might work out differently, whether Satchel writes it, a trigger or a cascade.
// Removing an entry is safe: Satchel's SQLite finds one that another version made.

const guardPrefix = "satchel_index_guard_"

// unstableIndex is an index for which sqlite.Unstable holds.
type unstableIndex struct {
	table *schema.Table
	index schema.Index
	trial string
}

// unstableIndexes is what a connection knows of one version of the schema.
type unstableIndexes struct {
	schemaVersion int64
	// definitions is the SQL from which list was worked out.
	definitions string
	list        []unstableIndex
}

// computedIndexes finds the tables that may have an index on more than stored columns, with their SQL.
const computedIndexes = `SELECT tbl_name, group_concat(sql) FROM sqlite_master
	WHERE type IN ('table', 'index') AND rootpage > 0 AND tbl_name NOT GLOB 'satchel_*' GROUP BY tbl_name
	HAVING max(CASE type WHEN 'index' THEN sql GLOB '*(*(*' OR sql GLOB '*||*' ELSE sql GLOB '*[Aa][Ss]*(*' END)`

// findUnstableIndexes describes tables only if their SQL has changed.
func (c *connection) findUnstableIndexes() ([]unstableIndex, error) {
	version, err := c.conn.Int("PRAGMA schema_version")
	if err != nil {
		return c.unstable.list, err
	}
	if version == c.unstable.schemaVersion {
		return c.unstable.list, nil
	}
	tables, err := c.conn.Rows(computedIndexes)
	if err != nil {
		return nil, err
	}
	found := unstableIndexes{schemaVersion: version, definitions: fmt.Sprint(tables), list: c.unstable.list}
	if found.definitions != c.unstable.definitions {
		found.list, err = c.unstableIndexesOf(tables)
		if err != nil {
			return nil, err
		}
	}
	c.unstable = found
	return found.list, nil
}

func (c *connection) unstableIndexesOf(tables [][]any) (list []unstableIndex, err error) {
	for _, row := range tables {
		t, err := c.conn.DescribeTable(row[0].(string))
		if err != nil {
			return nil, err
		}
		for _, index := range t.Indexes {
			if trial := sqlite.IndexTrial(t, index); trial != "" {
				list = append(list, unstableIndex{t, index, trial})
			}
		}
	}
	return list, nil
}

// guardIndexes makes the triggers. They last until dropIndexGuards, or a rollback.
func (tx *transaction) guardIndexes() error {
	indexes, err := tx.pooled.findUnstableIndexes()
	if err != nil {
		return err
	}
	for _, u := range indexes {
		isNewRow := sqlite.JoinBalanced(mapped(identityColumns(u.table), func(c schema.Column) string {
			return fmt.Sprintf("%s IS new.%[1]s", c.Name)
		}), "AND")
		for _, event := range []string{"INSERT", updateOf(u.table, u.rewrittenBy())} {
			err := tx.script(fmt.Sprintf(
				"CREATE TEMP TRIGGER %s%d AFTER %s ON main.%s BEGIN SELECT %s FROM %[4]s WHERE %[6]s; END",
				guardPrefix, tx.indexGuards, event, sqlite.Quote(u.table.Name), u.trial, isNewRow))
			if err != nil {
				return fmt.Errorf("guard index %s of %s: %w", sqlite.IndexName(u.index), u.table.Name, err)
			}
			tx.indexGuards++
		}
	}
	return nil
}

// rewrittenBy names the columns whose update has SQLite write a row's entry anew. It writes
// all of a row's for a new key, and may for a column at either end of a foreign key.
func (u unstableIndex) rewrittenBy() []string {
	t := u.table
	names := t.Names(slices.Concat(sqlite.UniqueColumns(t), sqlite.IndexedColumns(t, u.index)))
	for _, r := range t.References {
		if sqlite.SameName(r.Table, t.Name) {
			names = append(names, t.Names(r.Columns)...)
		}
	}
	return names
}

func (tx *transaction) dropIndexGuards() error {
	for ; tx.indexGuards > 0; tx.indexGuards-- {
		if err := tx.script(fmt.Sprint("DROP TRIGGER temp.", guardPrefix, tx.indexGuards-1)); err != nil {
			return err
		}
	}
	return nil
}

// runGuarded runs a statement of a migration. The triggers would be in the way of a change of the
// schema, so they are there only for a statement that changes rows; a new index is tried on all rows.
func (tx *transaction) runGuarded(statement string) error {
	w := tokenReader(sqltext.WithoutSpace(sqltext.SQLite.Tokens(statement)))
	if w.take("CREATE", "INDEX") || w.take("CREATE", "UNIQUE", "INDEX") {
		return tx.createIndex(statement, w)
	}
	if len(w) == 0 || !w[0].Is("INSERT", "REPLACE", "UPDATE", "DELETE", "WITH") {
		return tx.script(statement)
	}
	if err := tx.guardIndexes(); err != nil {
		return err
	}
	if err := tx.script(statement); err != nil {
		return err
	}
	return tx.dropIndexGuards()
}

// createIndex takes the words of its statement that follow INDEX.
func (tx *transaction) createIndex(statement string, w tokenReader) error {
	w.take("IF", "NOT", "EXISTS")
	name := w.name()
	existed, err := tx.conn.Int("SELECT count(*) FROM sqlite_master WHERE name = ? COLLATE NOCASE", name)
	if err != nil {
		return err
	}
	if err := tx.script(statement); err != nil {
		return err
	}
	if existed > 0 {
		return nil
	}
	indexes, err := tx.pooled.findUnstableIndexes()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(indexes, func(u unstableIndex) bool { return sqlite.SameName(u.index.Name, name) })
	if at < 0 {
		return nil
	}
	_, err = tx.conn.Int("SELECT count(" + indexes[at].trial + ") FROM " + sqlite.InMain(indexes[at].table.Name))
	return err
}
