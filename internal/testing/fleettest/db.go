package fleettest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/satchel/satchel/internal/db/sqlite"
)

// DB is a database as an application sees it, with foreign keys on. Each call
// is a connection of its own.
type DB struct {
	t testing.TB
	// Address is a path or a PostgreSQL URL.
	Address string
}

// Write runs statements as one transaction.
func (db *DB) Write(statements ...string) {
	db.t.Helper()
	db.Script("BEGIN;\n" + strings.Join(statements, ";\n") + ";\nCOMMIT")
}

// Script runs SQL as it stands.
func (db *DB) Script(sql string) {
	db.t.Helper()
	if err := db.Try(sql); err != nil {
		db.t.Fatalf("%v\n%s", err, sql)
	}
}

// Try is Script, and returns its error.
func (db *DB) Try(sql string) error {
	return db.use(func(c *sqlite.Conn) error { return c.Script(sql) }, func(c *pgx.Conn) error {
		_, err := c.Exec(db.t.Context(), sql)
		return err
	})
}

// Lines returns the rows of a query, each with | between its values.
func (db *DB) Lines(sql string) (lines []string) {
	db.t.Helper()
	add := func(row []any) {
		parts := make([]string, len(row))
		for i, v := range row {
			switch v := v.(type) {
			case nil:
				parts[i] = "NULL"
			case []byte:
				parts[i] = fmt.Sprintf("x'%x'", v)
			default:
				parts[i] = fmt.Sprint(v)
			}
		}
		lines = append(lines, strings.Join(parts, "|"))
	}
	err := db.use(func(c *sqlite.Conn) error {
		return c.Query(sql, func(row []any) error {
			add(row)
			return nil
		})
	}, func(c *pgx.Conn) error {
		rows, err := c.Query(db.t.Context(), sql)
		for err == nil && rows.Next() {
			var row []any
			row, err = rows.Values()
			if err == nil {
				add(row)
			}
		}
		if err != nil {
			return err
		}
		return rows.Err()
	})
	if err != nil {
		db.t.Fatalf("%v\n%s", err, sql)
	}
	return lines
}

// Text is Lines, joined by newlines.
func (db *DB) Text(sql string) string {
	db.t.Helper()
	return strings.Join(db.Lines(sql), "\n")
}

// Expect fails the test unless the query gives these lines.
func (db *DB) Expect(sql string, want ...string) {
	db.t.Helper()
	if got := db.Text(sql); got != strings.Join(want, "\n") {
		db.t.Fatalf("%s\ngave %q\nwant %q", sql, got, strings.Join(want, "\n"))
	}
}

func (db *DB) use(inSQLite func(*sqlite.Conn) error, inPostgres func(*pgx.Conn) error) error {
	if strings.HasPrefix(db.Address, "postgres") {
		c, err := pgx.Connect(db.t.Context(), db.Address)
		if err != nil {
			return err
		}
		defer c.Close(db.t.Context())
		return inPostgres(c)
	}
	c, err := sqlite.Open(db.Address, nil)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Script("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF"); err != nil {
		return err
	}
	return inSQLite(c)
}
