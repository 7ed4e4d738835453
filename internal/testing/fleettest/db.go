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

// Try runs SQL as it stands, and returns the error instead of ending the test.
func (db *DB) Try(sql string) error {
	inSQLite := func(c *sqlite.Conn) error { return c.Script(sql) }
	inPostgres := func(c *pgx.Conn) error {
		_, err := c.Exec(db.t.Context(), sql)
		return err
	}
	return db.use(inSQLite, inPostgres)
}

// Lines returns the rows of a query, each with | between its values.
func (db *DB) Lines(sql string) (lines []string) {
	db.t.Helper()
	inSQLite := func(c *sqlite.Conn) error {
		return c.Query(sql, func(row []any) error {
			lines = append(lines, formatRow(row))
			return nil
		})
	}
	inPostgres := func(c *pgx.Conn) error {
		rows, err := c.Query(db.t.Context(), sql)
		if err != nil {
			return err
		}
		for rows.Next() {
			row, err := rows.Values()
			if err != nil {
				return err
			}
			lines = append(lines, formatRow(row))
		}
		return rows.Err()
	}
	if err := db.use(inSQLite, inPostgres); err != nil {
		db.t.Fatalf("%v\n%s", err, sql)
	}
	return lines
}

func formatRow(row []any) string {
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
	return strings.Join(parts, "|")
}

// Text returns the Lines of a query, joined by newlines.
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

// use opens a connection, and calls the function for the database's engine.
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
