package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// Describe is Definitions, with what this connection cannot do to each table, and what triggers fill.
func (c *Conn) Describe() (*schema.Database, error) {
	db, err := c.Definitions()
	if err != nil {
		return nil, err
	}
	for _, t := range db.Tables {
		if t.Unusable == "" {
			c.describeMissing(t)
		}
	}
	db.Marks, err = c.Marks()
	if err != nil {
		return nil, err
	}
	return db, c.describeFilled(db)
}

// Definitions lists the user's tables and views, oldest first.
func (c *Conn) Definitions() (*schema.Database, error) {
	objects, err := c.tablesAndViews()
	if err != nil {
		return nil, err
	}
	db := &schema.Database{}
	for _, o := range objects {
		switch name := value.Fold(o.name); {
		case strings.HasPrefix(name, "satchel_") || strings.HasPrefix(name, "sqlite_") || o.shadow:
		case o.view:
			db.Views = append(db.Views, schema.View{Name: o.name, SQL: o.sql})
		default:
			t, err := c.DescribeTable(o.name)
			if err != nil {
				return nil, err
			}
			db.Tables = append(db.Tables, t)
		}
	}
	return db, nil
}

// relation is a table or a view.
type relation struct {
	name, sql     string
	view, virtual bool
	// shadow is set for a table in which a virtual table keeps its data.
	shadow bool
}

// shadowSuffixes end the names of the tables of FTS and R*Tree. SQLite itself knows them only
// for the modules that it was built with.
var shadowSuffixes = []string{
	"config", "content", "data", "docsize", "idx", "node", "parent", "rowid", "segdir", "segments", "stat",
}

func (c *Conn) tablesAndViews() ([]relation, error) {
	rows, err := c.Rows(`SELECT name, sql, type = 'view', type = 'table' AND rootpage = 0
		FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY rowid`)
	if err != nil {
		return nil, err
	}
	relations := make([]relation, len(rows))
	virtual := map[string]bool{}
	for i, row := range rows {
		r := relation{
			name: row[0].(string), sql: row[1].(string),
			view: row[2] == int64(1), virtual: row[3] == int64(1),
		}
		relations[i] = r
		virtual[value.Fold(r.name)] = r.virtual
	}
	for i, r := range relations {
		name := value.Fold(r.name)
		if cut := strings.LastIndexByte(name, '_'); cut > 0 && !r.view && !r.virtual {
			relations[i].shadow = virtual[name[:cut]] && slices.Contains(shadowSuffixes, name[cut+1:])
		}
	}
	return relations, nil
}

// DescribeTable describes any one table, Satchel's own too, or returns nil if
// there is none of that name. A column's ID is its index. A column of the key
// has the collation that the key compares it under.
func (c *Conn) DescribeTable(name string) (*schema.Table, error) {
	const query = "SELECT name, sql, rootpage FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
	row, err := c.Row(query, name)
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, nil
	}
	t := &schema.Table{Name: row[0].(string)}
	if row[2] == int64(0) {
		t.Unusable = "it is a virtual table, whose changes no trigger sees; " +
			"send the table that it is filled from, and create it in node_sql"
		return t, nil
	}
	text := parseTable(row[1].(string))
	t.Checks = text.checks
	t.Generator = text.autoincrement
	t.OnConflict = text.onConflict
	t.WithoutRowID, t.Strict = text.withoutRowID, text.strict
	parts := []func(*schema.Table, *tableText) error{c.describeColumns, c.describeIndexes, c.describeReferences}
	for _, describe := range parts {
		if err := describe(t, text); err != nil {
			return nil, fmt.Errorf("read the definition of %s: %w", t.Name, err)
		}
	}
	return t, nil
}

func (c *Conn) describeColumns(t *schema.Table, text *tableText) error {
	rows, err := c.Rows(`SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?, 'main') ORDER BY cid`, t.Name)
	if err != nil {
		return err
	}
	if len(rows) != len(text.columns) {
		return fmt.Errorf("SQLite sees %d columns, and Satchel %d; please report this", len(rows), len(text.columns))
	}
	t.Columns = text.columns
	for i, row := range rows {
		column := &t.Columns[i]
		column.Name, column.Type, column.NotNull = row[0].(string), row[1].(string), row[2] != int64(0)
		if !t.Strict || !strings.EqualFold(column.Type, "ANY") {
			column.Affinity = value.AffinityOf(column.Type)
		}
		if row[3] != int64(0) {
			t.Key = append(t.Key, i)
		}
	}
	slices.SortFunc(t.Key, func(a, b int) int { return int(rows[a][3].(int64) - rows[b][3].(int64)) })
	return nil
}

func (c *Conn) describeIndexes(t *schema.Table, text *tableText) error {
	rows, err := c.Rows(`SELECT l.name, l."unique", l.origin, m.sql
		FROM pragma_index_list(?, 'main') l LEFT JOIN sqlite_master m ON m.type = 'index' AND m.name = l.name
		ORDER BY l.origin = 'c', iif(l.origin = 'c', 0, length(l.name)), l.name`, t.Name)
	if err != nil {
		return err
	}
	t.RowID = len(t.Key) == 1
	for _, row := range rows {
		sql, _ := row[3].(string)
		index, err := c.describeIndex(row[0].(string), sql)
		if err != nil {
			return err
		}
		index.Unique = row[1] != int64(0)
		switch row[2] {
		case "pk":
			t.RowID = false
			for _, term := range index.Terms {
				t.Columns[t.Column(term.Column)].Collation = term.Collation
			}
			continue
		case "u":
			index.Name, index.OnConflict = "", text.uniqueClause(index.Terms)
		}
		if !strings.HasPrefix(value.Fold(index.Name), "satchel_") {
			t.Indexes = append(t.Indexes, index)
		}
	}
	return nil
}

// describeIndex takes the CREATE INDEX statement, or "" for a constraint's index.
func (c *Conn) describeIndex(name, sql string) (schema.Index, error) {
	terms, where := parseIndex(sql)
	index := schema.Index{Name: name, Where: where}
	const query = `SELECT name, coll, "desc" FROM pragma_index_xinfo(?, 'main') WHERE key ORDER BY seqno`
	err := c.Query(query, func(row []any) error {
		term := schema.Term{Collation: collationName(row[1].(string)), Descending: row[2] != int64(0)}
		if column, ok := row[0].(string); ok {
			term.Column = column
		} else {
			term.Expression = termExpression(terms[len(index.Terms)], term.Collation)
		}
		index.Terms = append(index.Terms, term)
		return nil
	}, name)
	return index, err
}

func (c *Conn) describeReferences(t *schema.Table, text *tableText) error {
	// SQLite numbers foreign keys from the last declared.
	rows, err := c.Rows(`SELECT f.seq, coalesce(m.name, f."table"), f."from",
			coalesce((SELECT p.name FROM pragma_table_xinfo(m.name, 'main') p
				WHERE iif(f."to" IS NULL, p.pk = f.seq + 1, p.name = f."to" COLLATE NOCASE)), f."to", ''),
			iif(f.on_delete = 'NO ACTION', '', f.on_delete), iif(f.on_update = 'NO ACTION', '', f.on_update)
		FROM pragma_foreign_key_list(?, 'main') f
		LEFT JOIN sqlite_master m ON m.type = 'table' AND m.rootpage AND m.name = f."table" COLLATE NOCASE
		ORDER BY f.id DESC, f.seq`, t.Name)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row[0] == int64(0) {
			t.References = append(t.References, schema.Reference{
				Table: row[1].(string), OnDelete: row[4].(string), OnUpdate: row[5].(string),
				Deferred: text.deferred[len(t.References)],
			})
		}
		r := &t.References[len(t.References)-1]
		r.Columns = append(r.Columns, t.Column(row[2].(string)))
		r.To = append(r.To, row[3].(string))
	}
	// A foreign key to the key of a table that has none refers to nothing.
	t.References = slices.DeleteFunc(t.References, func(r schema.Reference) bool { return slices.Contains(r.To, "") })
	return nil
}

// collationName spells a collation as package schema does.
func collationName(name string) string {
	if strings.EqualFold(name, "BINARY") {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, name)
}
