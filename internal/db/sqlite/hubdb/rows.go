package hubdb

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/sequence"
)

func (tx *transaction) Select(s engine.Selection, each engine.Each) error {
	if err := tx.usable(); err != nil {
		return err
	}
	return sqlite.WithRemedy(tx.evaluator().Select(s, tx.cancellable(each), tx.selectRows))
}

// selectRows is Select, but fails if an expression fails for any row.
func (tx *transaction) selectRows(s engine.Selection, each engine.Each) error {
	conn := tx.conn
	if len(s.By) > 0 && len(s.Values) < readAheadFrom {
		return conn.Select(s, each)
	}
	return tx.readAhead(func(each engine.Each) error { return conn.Select(s, each) }, each)
}

func (tx *transaction) Write(writes []engine.Write) error {
	if err := tx.beforeChange(); err != nil {
		return err
	}
	if err := tx.estimateJournal(writes); err != nil {
		return err
	}
	if err := tx.suspendTriggers(); err != nil {
		return err
	}
	triggered, err := tx.hasUserTriggers()
	if err != nil {
		return err
	}
	if triggered {
		removeLimit := tx.limit()
		defer removeLimit()
	}
	err = tx.writeAndMark(writes)
	return tx.refuseIfUserSQL(writes, err)
}

func (tx *transaction) Highest(t *schema.Table, from, to int64) (int64, bool, error) {
	if err := tx.usable(); err != nil {
		return 0, false, err
	}
	return tx.conn.Highest(t, from, to)
}

func (tx *transaction) Inspect(sql string) (engine.Statement, error) {
	if err := tx.usable(); err != nil {
		return engine.Statement{}, err
	}
	return tx.conn.Inspect(sql)
}

func (tx *transaction) Run(sql string, args map[string]any, each engine.Each) ([]string, error) {
	ready := tx.usable
	if tx.writing && !isQuery(sql) {
		ready = tx.beforeChange
	}
	if err := ready(); err != nil {
		return nil, err
	}
	removeLimit := tx.limit()
	defer removeLimit()
	if !tx.writing || isQuery(sql) {
		columns, err := tx.conn.Run(sql, args, tx.cancellable(each))
		return columns, sqlite.WithRemedy(err)
	}
	if err := tx.resumeTriggers(); err != nil {
		return nil, err
	}
	columns, err := tx.runAndMark(sql, args, tx.cancellable(each))
	if tx.attributed {
		err = refuseUnrunnable(err)
	}
	return columns, sqlite.WithRemedy(err)
}

func (tx *transaction) NextKey(t *schema.Table) (int64, error) {
	if err := tx.usable(); err != nil {
		return 0, err
	}
	last, err := tx.lastKey(t)
	return min(last, math.MaxInt64-1) + 1, err
}

// lastKey returns the key above which AUTOINCREMENT continues.
func (tx *transaction) lastKey(t *schema.Table) (int64, error) {
	return tx.conn.Int(fmt.Sprintf(`SELECT max(n) FROM (SELECT 0 AS n UNION ALL SELECT max(t.%s) FROM %s t
		UNION ALL SELECT CAST(seq AS INTEGER) FROM sqlite_sequence WHERE name = ? COLLATE NOCASE)`,
		sqlite.Quote(t.SerialColumn().Name), sqlite.Quote(t.Name)), t.Name)
}

func (tx *transaction) Reserve(t *schema.Table, floor, count int64) (int64, error) {
	if err := tx.writable(); err != nil {
		return 0, err
	}
	if !t.Generator || count < 1 {
		return 0, fmt.Errorf("cannot reserve %d keys of %s: that takes AUTOINCREMENT and a positive count",
			count, t.Name)
	}
	used, err := tx.lastKey(t)
	if err != nil {
		return 0, err
	}
	if floor > used {
		used = floor - 1
	}
	if used > math.MaxInt64-count {
		return 0, fmt.Errorf("%w: %s has fewer than %d left", sequence.ErrNoKeys, t.Name, count)
	}
	moved, err := tx.conn.Exec("UPDATE sqlite_sequence SET seq = ? WHERE name = ? COLLATE NOCASE", used+count, t.Name)
	if err != nil {
		return 0, err
	}
	if moved > 0 {
		return used + 1, nil
	}
	_, err = tx.conn.Exec(`INSERT INTO sqlite_sequence (name, seq)
		SELECT name, ? FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE`, used+count, t.Name)
	return used + 1, err
}

func (tx *transaction) DefineQuery(t *schema.Table) error {
	if err := tx.writable(); err != nil {
		return err
	}
	err := tx.script(createRegistry, "DROP TABLE IF EXISTS "+sqlite.InMain(t.Name), sqlite.CreateTable(t))
	if err != nil {
		return err
	}
	if err := tx.script(sqlite.CreateIndexes(t)...); err != nil {
		return err
	}
	return tx.register(queryOwner+value.Fold(t.Name), record{Table: t.Name})
}

func (tx *transaction) Materialize(t *schema.Table, query string) error {
	if err := tx.writable(); err != nil {
		return err
	}
	statements := sqltext.SQLite.Statements(query)
	if len(statements) != 1 {
		return fmt.Errorf("the query of %s must be one statement", t.Name)
	}
	columns := mapped(t.Columns, func(c schema.Column) string { return sqlite.Quote(c.Name) + tx.storage(c) })
	if err := tx.script("CREATE TEMP TABLE satchel_fresh (" + strings.Join(columns, ", ") + ")"); err != nil {
		return err
	}
	err := tx.replaceRows(t, statements[0])
	return errors.Join(sqlite.WithRemedy(err), tx.script("DROP TABLE IF EXISTS temp.satchel_fresh"))
}

// replaceRows fills satchel_fresh from the query, and gives t the same rows.
func (tx *transaction) replaceRows(t *schema.Table, query string) error {
	if _, err := tx.conn.Run("INSERT INTO temp.satchel_fresh "+query, nil, nil); err != nil {
		return err
	}
	table, key := sqlite.InMain(t.Name), quoteAll(t.Names(t.Key))
	if err := tx.script("CREATE INDEX temp.satchel_fresh_key ON satchel_fresh (" + key + ")"); err != nil {
		return err
	}
	// SQLite would make up a rowid for NULL, and another each time.
	bad := "count(*) > 1"
	if t.RowID {
		bad += " OR " + key + " IS NULL"
	}
	row, err := tx.conn.Row("SELECT " + key + " FROM satchel_fresh GROUP BY " + key + " HAVING " + bad + " LIMIT 1")
	if err != nil {
		return err
	}
	if row != nil {
		detail := "the key " + value.ShowKey(row) + " does not identify one row of the query"
		return &engine.Refusal{Cause: engine.Unique, Detail: detail}
	}
	same := sqlite.JoinBalanced(mapped(t.Names(t.Key), func(name string) string {
		return fmt.Sprintf("old.%[1]s IS new.%[1]s", sqlite.Quote(name))
	}), "AND")
	set := mapped(t.Columns, func(c schema.Column) string {
		return fmt.Sprintf("%[1]s = new.%[1]s", sqlite.Quote(c.Name))
	})
	differ := sqlite.JoinBalanced(mapped(t.Columns, func(c schema.Column) string {
		const differs = "(old.%[1]s IS NOT new.%[1]s COLLATE BINARY OR typeof(old.%[1]s) <> typeof(new.%[1]s))"
		return fmt.Sprintf(differs, sqlite.Quote(c.Name))
	}), "OR")
	return tx.script(
		"DELETE FROM "+table+" AS old WHERE NOT EXISTS (SELECT 1 FROM satchel_fresh AS new WHERE "+same+")",
		"UPDATE "+table+" AS old SET "+strings.Join(set, ", ")+" FROM satchel_fresh AS new WHERE "+same+" AND "+differ,
		"INSERT INTO "+table+" SELECT * FROM satchel_fresh AS new "+
			"WHERE NOT EXISTS (SELECT 1 FROM "+table+" AS old WHERE "+same+")",
	)
}

var affinityTypes = [...]string{
	value.None: "", value.Text: " TEXT", value.Numeric: " NUMERIC", value.Integer: " INTEGER", value.Real: " REAL",
}

// storage is the definition, after its name, of a column that stores and
// compares values as c does, and refuses none. If only the application has
// the collation, it compares them letter for letter.
func (tx *transaction) storage(c schema.Column) string {
	return affinityTypes[c.Affinity] + sqlite.Collate(tx.conn.UsableCollation(c.Collation))
}
