package main

import (
	"database/sql"
	"fmt"
	"hash/fnv"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
)

// statement is SQL with a ? for each of its values, and no other.
type statement struct {
	sql    string
	values []any
}

func insert(table string, values ...any) statement {
	return statement{"INSERT INTO " + table + " VALUES (?" + strings.Repeat(", ?", len(values)-1) + ")", values}
}

// script returns the SQL of statements, with their values in place.
func script(statements ...statement) string {
	var text strings.Builder
	for _, s := range statements {
		for i, part := range strings.Split(s.sql, "?") {
			if i > 0 {
				text.WriteString(literal(s.values[i-1]))
			}
			text.WriteString(part)
		}
		text.WriteString(";\n")
	}
	return text.String()
}

func literal(v any) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	}
	return fmt.Sprint(v)
}

// database is the hub's or a node's database, as an application sees it. Each call
// opens a connection of its own, so that none is open while Satchel is measured.
type database struct {
	f               *fleet
	driver, address string
}

func (f *fleet) database(path string) database {
	return database{f, "sqlite3", path + "?_foreign_keys=1&_synchronous=OFF&_cache_size=-65536"}
}

// unchecked returns a SQLite database with foreign keys off, as SQLite has them by default.
func (d database) unchecked() database {
	d.address = strings.Replace(d.address, "_foreign_keys=1", "_foreign_keys=0", 1)
	return d
}

// use runs work on a new connection, unless the fleet has already failed.
func (d database) use(work func(*sql.DB) error) {
	if d.f.err != nil {
		return
	}
	db, err := sql.Open(d.driver, d.address)
	if err != nil {
		d.f.fail(err)
		return
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	d.f.fail(work(db))
}

// write runs scripts as one transaction.
func (d database) write(scripts ...string) {
	d.use(func(db *sql.DB) error {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		for _, s := range scripts {
			if _, err := tx.Exec(s); err != nil {
				_ = tx.Rollback() // the first error is the one to report
				return fmt.Errorf("%.100s: %w", s, err)
			}
		}
		return tx.Commit()
	})
}

// transact gives a node some transactions, each marked as one. They share a
// commit, which leaves the same log and saves the run's time.
func (d database) transact(count int, transaction func(i int) []statement) {
	d.use(func(db *sql.DB) error {
		app := newApplication(db)
		app.run(statement{sql: "BEGIN"})
		for i := 1; i <= count; i++ {
			app.run(statement{sql: "INSERT INTO satchel_begin (label) VALUES (NULL)"})
			app.run(transaction(i)...)
		}
		app.run(statement{sql: "COMMIT"})
		return app.err
	})
}

// application prepares each statement once, and stops at its first error.
type application struct {
	db       *sql.DB
	prepared map[string]*sql.Stmt
	err      error
}

func newApplication(db *sql.DB) *application {
	return &application{db: db, prepared: map[string]*sql.Stmt{}}
}

func (a *application) run(statements ...statement) {
	for _, s := range statements {
		if a.err != nil {
			return
		}
		a.err = a.exec(s)
	}
}

func (a *application) exec(s statement) error {
	prepared := a.prepared[s.sql]
	if prepared == nil {
		var err error
		prepared, err = a.db.Prepare(s.sql)
		if err != nil {
			return err
		}
		a.prepared[s.sql] = prepared
	}
	_, err := prepared.Exec(s.values...)
	return err
}

// scan reads a query's one row.
func (d database) scan(query string, into ...any) {
	d.use(func(db *sql.DB) error { return db.QueryRow(query).Scan(into...) })
}

func (d database) number(query string) (n int) {
	d.scan(query, &n)
	return n
}

// digest counts the rows of a query, and hashes them regardless of order.
func (d database) digest(query string) (count int, sum uint64) {
	d.use(func(db *sql.DB) error {
		rows, err := db.Query(query)
		if err != nil {
			return err
		}
		defer rows.Close()
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.RawBytes)
		}
		for rows.Next() {
			if err := rows.Scan(cells...); err != nil {
				return err
			}
			hash := fnv.New64a()
			for _, cell := range cells {
				hash.Write(*cell.(*sql.RawBytes))
				hash.Write([]byte{0})
			}
			count++
			sum += hash.Sum64()
		}
		return rows.Err()
	})
	return count, sum
}

// fill returns an insert of count rows, whose columns are expressions over i, from 1.
func fill(table string, count int, columns string) string {
	const numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
	return fmt.Sprintf("INSERT INTO %s "+numbers+" SELECT %s FROM n", table, count, columns)
}
