// Package sqlite is all the SQLite that hub and node share: connections,
// schemas, and reading and writing rows.
//
// Start at Conn, in this file. describe.go reads a schema and ddl.go writes one; rows.go and
// run.go read and write rows; trigger.go has the parts from which packages hubdb and nodedb
// make their capture triggers.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/sqltext"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/system/memory"
)

// Extend registers an application's functions and collations on a connection.
type Extend func(*sqlite3.SQLiteConn) error

// Conn is one connection, for one goroutine at a time. It reuses its
// statements, and reads every value exactly as it is stored.
type Conn struct {
	raw *sqlite3.SQLiteConn
	// statements holds the statements that are not running, by their SQL.
	statements map[string]*sqlite3.SQLiteStmt
	args       []driver.NamedValue
	// argsSize is the bytes of the texts and blobs in args.
	argsSize int
	limit    limit

	sqlCache sqlCache
	scripts  map[string][]userStatement
	// values is room for the arguments of one statement.
	values []any
}

// maxCached bounds the statements kept, since a wide table has many shapes of update.
const maxCached = 2000

// Open connects to a database that must exist, with durable commits, foreign
// keys off, and a wait of up to a minute for other writers. extend may be nil.
func Open(path string, extend Extend) (*Conn, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no database at %s; check the path: %w", path, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a SQLite file", path)
	}
	c, err := connect(DSN(path)+"&_sync=FULL&_mutex=no&"+libraryDefaults, extend)
	if failure, ok := errors.AsType[sqlite3.Error](err); ok && failure.Code == sqlite3.ErrNotADB {
		return nil, fmt.Errorf("open %s: %w; name a SQLite file, or if this was one, restore it from a backup",
			path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	c.ProtectWAL()
	return c, nil
}

// Memory opens an empty database that lasts as long as its connection.
func Memory(extend Extend) (*Conn, error) { return connect("file::memory:?"+libraryDefaults, extend) }

// DSN names an existing file to go-sqlite3. Further options follow an &.
func DSN(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return "file://" + (&url.URL{Path: path}).EscapedPath() + "?mode=rw&_busy_timeout=60000"
}

// Driver returns a driver whose connections have the functions of common builds of
// SQLite, and then what extend registers. extend may be nil.
func Driver(extend Extend) *sqlite3.SQLiteDriver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		if err := addFunctions(conn); err != nil {
			return err
		}
		if extend == nil {
			return nil
		}
		return extend(conn)
	}}
}

func connect(dsn string, extend Extend) (*Conn, error) {
	if err := checkLibrary("Satchel", oldestLibrary); err != nil {
		return nil, err
	}
	raw, err := Driver(extend).Open(dsn)
	if err != nil {
		return nil, classify(err)
	}
	return &Conn{raw: raw.(*sqlite3.SQLiteConn), statements: map[string]*sqlite3.SQLiteStmt{}}, nil
}

// Raw returns the driver's connection.
func (c *Conn) Raw() *sqlite3.SQLiteConn { return c.raw }

// Close rolls back any open transaction.
func (c *Conn) Close() error {
	c.DropStatements()
	return c.raw.Close()
}

// DropStatements drops the statements kept for reuse.
func (c *Conn) DropStatements() {
	for _, stmt := range c.statements {
		_ = stmt.Close() // it only repeats the statement's last error
	}
	clear(c.statements)
}

// Script runs statements that take no arguments, and keeps none of them.
func (c *Conn) Script(sql string) error {
	_, err := c.raw.Exec(sql, nil)
	return classify(err)
}

// Exec runs one statement that gives no rows, and returns how many it changed.
// Arguments may be values, booleans, or of any integer or string kind.
func (c *Conn) Exec(sql string, args ...any) (int64, error) {
	stmt, err := c.statement(sql, len(args))
	if err != nil {
		return 0, err
	}
	ctx, cancel := c.limit.start()
	defer cancel()
	result, err := stmt.ExecContext(ctx, c.bind(args))
	if c.forgetArgs() >= memory.Huge {
		c.dropStatement(sql) // it keeps a copy of its arguments
	}
	if err != nil {
		return 0, c.limit.classify(err)
	}
	return result.RowsAffected()
}

// Query gives each row of one statement to each, which may keep the row and
// use the connection.
func (c *Conn) Query(sql string, each engine.Each, args ...any) error {
	_, err := c.queryColumns(sql, each, args...)
	return err
}

// queryColumns is Query, and returns the names of the columns. each may be nil.
func (c *Conn) queryColumns(sql string, each engine.Each, args ...any) ([]string, error) {
	stmt, err := c.statement(sql, len(args))
	if err != nil {
		return nil, err
	}
	delete(c.statements, sql)
	ctx, cancel := c.limit.start()
	defer cancel()
	rows, err := stmt.QueryContext(ctx, c.bind(args))
	if c.forgetArgs() >= memory.Huge {
		defer stmt.Close() // it keeps a copy of its arguments
	} else {
		defer c.cacheStatement(sql, stmt)
	}
	if err != nil {
		return nil, c.limit.classify(err)
	}
	defer rows.Close()
	// The driver converts DATE and BOOLEAN columns, with loss, by this list.
	clear(rows.(*sqlite3.SQLiteRows).DeclTypes())
	names := rows.Columns()
	read := make([]driver.Value, len(names))
	for {
		err := rows.Next(read)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, c.limit.classify(err)
		}
		if each == nil {
			continue
		}
		row := make([]any, len(read))
		for i, v := range read {
			row[i] = v
		}
		if err := each(row); err != nil {
			return nil, err
		}
	}
}

// Rows returns all the rows of a query.
func (c *Conn) Rows(sql string, args ...any) (rows [][]any, err error) {
	err = c.Query(sql, func(row []any) error {
		rows = append(rows, row)
		return nil
	}, args...)
	return rows, err
}

// Row returns the one row of a query, or nil if there is none.
func (c *Conn) Row(sql string, args ...any) (found []any, err error) {
	err = c.Query(sql, func(row []any) error {
		found = row
		return nil
	}, args...)
	return found, err
}

// Int returns the one integer that a query gives, or 0 for NULL or no row.
func (c *Conn) Int(sql string, args ...any) (int64, error) {
	row, err := c.Row(sql, args...)
	if err != nil {
		return 0, err
	}
	if row == nil {
		return 0, nil
	}
	n, _ := row[0].(int64)
	return n, nil
}

// Transact runs work in a write transaction. point names its commit to package fault.
func (c *Conn) Transact(ctx context.Context, point string, work func() error) error {
	if _, err := c.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer c.Rollback()
	if err := work(); err != nil {
		return err
	}
	return c.Commit(ctx, point)
}

// Commit ends the open transaction. point names it to package fault.
func (c *Conn) Commit(ctx context.Context, point string) error {
	return fault.Around(ctx, point, func() error {
		_, err := c.Exec("COMMIT")
		return err
	})
}

// InTransaction reports whether a transaction is open. A trigger or a conflict clause may have rolled it back.
func (c *Conn) InTransaction() bool { return !c.raw.AutoCommit() }

// Rollback ends the open transaction, if there is one.
func (c *Conn) Rollback() {
	if c.InTransaction() {
		_ = c.Script("ROLLBACK") // if it fails, closing the connection does the same
	}
}

// Savepoint starts a nested savepoint.
func (c *Conn) Savepoint() error {
	_, err := c.Exec("SAVEPOINT satchel")
	return err
}

// Release keeps the work of the innermost savepoint, and ends it.
func (c *Conn) Release() error {
	_, err := c.Exec("RELEASE satchel")
	return err
}

// Undo takes back the work of the innermost savepoint, and ends it. It returns
// engine.ErrRolledBack if SQLite has rolled back the whole transaction.
func (c *Conn) Undo() error {
	if !c.InTransaction() {
		return engine.ErrRolledBack
	}
	if _, err := c.Exec("ROLLBACK TO satchel"); err != nil {
		return err
	}
	return c.Release()
}

// statement returns a compiled statement. It refuses what the driver lets pass: further
// statements, which it would ignore, and missing arguments, which it would take for NULL.
func (c *Conn) statement(sql string, args int) (*sqlite3.SQLiteStmt, error) {
	stmt := c.statements[sql]
	if stmt == nil {
		if strings.Contains(sql, ";") && len(sqltext.SQLite.Statements(sql)) > 1 {
			return nil, fmt.Errorf("there is more than one statement in %.60q", sql)
		}
		prepared, err := c.raw.Prepare(sql)
		if err != nil {
			return nil, classify(err)
		}
		stmt = prepared.(*sqlite3.SQLiteStmt)
		c.cacheStatement(sql, stmt)
	}
	if stmt.NumInput() != args {
		return nil, fmt.Errorf("%.60q takes %d values, and was given %d", sql, stmt.NumInput(), args)
	}
	return stmt, nil
}

// compiles reports why SQLite cannot compile a statement, if it cannot.
func (c *Conn) compiles(sql string) error {
	stmt, err := c.raw.Prepare(sql)
	if err != nil {
		return classify(err)
	}
	return stmt.Close()
}

// refusalIfCompiles makes a Refusal of the general error of a statement that compiles.
// What is left to go wrong then, such as an overflow, depends on the data.
func (c *Conn) refusalIfCompiles(sql string, err error) error {
	if IsSQLError(err) && c.compiles(sql) == nil {
		return &engine.Refusal{Detail: err.Error()}
	}
	return err
}

// queryUser is queryColumns for a statement that holds the user's SQL. Errors
// of each pass unchanged.
func (c *Conn) queryUser(sql string, each engine.Each, args []any) ([]string, error) {
	var stopped error
	names, err := c.queryColumns(sql, func(row []any) error {
		if each != nil {
			stopped = each(row)
		}
		return stopped
	}, args...)
	if err != nil && stopped == nil {
		err = c.refusalIfCompiles(sql, err)
	}
	return names, err
}

// dropStatement drops the statement kept for sql, if any.
func (c *Conn) dropStatement(sql string) {
	if stmt := c.statements[sql]; stmt != nil {
		_ = stmt.Close() // it only repeats the statement's last error
		delete(c.statements, sql)
	}
}

func (c *Conn) cacheStatement(sql string, stmt *sqlite3.SQLiteStmt) {
	if len(c.statements) >= maxCached {
		c.DropStatements()
	}
	c.dropStatement(sql)
	c.statements[sql] = stmt
}

// forgetArgs lets go of the arguments that were bound last, which may be parts of a huge value. It returns their size.
func (c *Conn) forgetArgs() int {
	if c.argsSize > 0 {
		clear(c.args)
	}
	return c.argsSize
}

func (c *Conn) bind(args []any) []driver.NamedValue {
	c.args = c.args[:0]
	c.argsSize = 0
	for i, arg := range args {
		switch v := arg.(type) {
		case nil, int64, float64, bool:
		case string:
			c.argsSize += len(v)
		case []byte:
			c.argsSize += len(v)
			if v == nil {
				arg = []byte{} // the driver would bind NULL
			}
		default:
			switch v := reflect.ValueOf(v); {
			case v.CanInt():
				arg = v.Int()
			case v.CanUint():
				arg = int64(v.Uint())
			case v.Kind() == reflect.String:
				arg = v.String()
			}
		}
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	memory.MakeRoom(c.argsSize)
	return c.args
}
