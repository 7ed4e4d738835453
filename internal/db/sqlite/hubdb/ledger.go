package hubdb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/sqltext"
)

// Define spells BIGINT and BIGSERIAL as INTEGER, so that a lone integer key is the rowid.
func (tx *transaction) Define(ddl string) error {
	if err := tx.writable(); err != nil {
		return err
	}
	tokens := sqltext.SQLite.Tokens(tx.ledgerSQL(ddl))
	for i, t := range tokens {
		if t.Is("BIGINT", "BIGSERIAL") {
			tokens[i].Text = "INTEGER"
		}
	}
	return tx.conn.Script(sqltext.Join(tokens))
}

// Rebuild gives one of Satchel's tables the definition ddl, and keeps its rows.
func (tx *transaction) Rebuild(table, ddl string) error {
	if err := tx.writable(); err != nil {
		return err
	}
	return tx.conn.Rebuild(tx.ledgerSQL(table), func() error { return tx.Define(ddl) })
}

func (tx *transaction) Installed() (bool, error) {
	if err := tx.usable(); err != nil {
		return false, err
	}
	return tx.exists("satchel_meta")
}

func (tx *transaction) exists(name string) (bool, error) {
	const query = "SELECT count(*) FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')"
	n, err := tx.conn.Int(query, name)
	return n > 0, err
}

func (tx *transaction) Exec(sql string, args ...any) (int64, error) {
	if err := tx.writable(); err != nil {
		return 0, err
	}
	return tx.conn.Exec(tx.ledgerSQL(sql), args...)
}

func (tx *transaction) ExecQueued(sql string, args ...any) error {
	_, err := tx.Exec(sql, args...)
	return err
}

func (tx *transaction) Query(sql string, each engine.Each, args ...any) error {
	if err := tx.usable(); err != nil {
		return err
	}
	return tx.conn.Query(tx.ledgerSQL(sql), tx.cancellable(each), args...)
}

func (tx *transaction) Insert(table string, columns []string, rows [][]any) error {
	if err := tx.writable(); err != nil {
		return err
	}
	for chunk := range slices.Chunk(rows, 1024) {
		if at := slices.IndexFunc(chunk, func(row []any) bool { return len(row) != len(columns) }); at >= 0 {
			return fmt.Errorf("a row for %s has %d values for %d columns", table, len(chunk[at]), len(columns))
		}
		before := fmt.Sprintf("INSERT INTO %s (%s)", sqlite.Quote(tx.ledgerSQL(table)), quoteAll(columns))
		if err := tx.conn.InsertValues(before, "", len(columns), slices.Concat(chunk...)); err != nil {
			return err
		}
	}
	return nil
}

// texts returns the first column of a query.
func (tx *transaction) texts(sql string, args ...any) (texts []string, err error) {
	err = tx.conn.Query(sql, func(row []any) error {
		texts = append(texts, fmt.Sprint(row[0]))
		return nil
	}, args...)
	return texts, err
}

// script runs statements without keeping them compiled.
func (tx *transaction) script(statements ...string) error {
	for _, sql := range statements {
		if err := tx.conn.Script(sql); err != nil {
			return err
		}
	}
	return nil
}

func quoteAll(names []string) string { return strings.Join(mapped(names, sqlite.Quote), ", ") }

func mapped[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
