// Package enginetest tests an engine against the contract of package engine, in
// SQL that SQLite and PostgreSQL both accept. An engine's tests call Run; each other
// file has the tests of one part of the boundary.
package enginetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// Run runs the suite. open returns an empty database, which it closes when the
// test ends, and a function that commits statements as an application would, on
// a connection of its own with foreign keys on, or fails the test.
func Run(t *testing.T, open func(t *testing.T) (db engine.DB, app func(sql string))) {
	tests := slices.Concat(transactionTests, rowTests, checkTests, captureTests, catalogTests, historyTests)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			db, app := open(t)
			app(fixture)
			test.run(&Hub{T: t, DB: db, App: app})
		})
	}
}

type test struct {
	name string
	run  func(h *Hub)
}

const fixture = `
CREATE TABLE account (id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE, region TEXT,
	balance BIGINT CHECK (balance >= 0));
CREATE TABLE visit (id BIGINT PRIMARY KEY, account BIGINT REFERENCES account ON DELETE CASCADE, note TEXT);
CREATE TABLE price (product BIGINT, region TEXT, cents BIGINT, PRIMARY KEY (region, product));
CREATE TABLE territory (rep TEXT, region TEXT);
CREATE VIEW northern AS SELECT id, name FROM account WHERE region = 'north';
INSERT INTO account VALUES (1, 'Ash', 'north', 10), (2, 'Birch', 'south', 20), (3, 'Cedar', NULL, 30);
INSERT INTO visit VALUES (1, 1, 'first'), (2, 1, NULL), (3, 2, 'third');
INSERT INTO price VALUES (1, 'north', 100), (1, 'south', 110), (2, 'north', 200);
INSERT INTO territory VALUES ('ann', 'north');`

// Hub is a database under test. Its methods fail the test on any surprise, and
// serve an engine's own tests too.
type Hub struct {
	*testing.T
	DB  engine.DB
	App func(sql string)
	// Capture is what Install last installed.
	Capture engine.Capture
}

// Must fails the test on an error.
func (h *Hub) Must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// Equal fails the test unless two values print alike.
func (h *Hub) Equal(what string, got, want any) {
	h.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// Refused expects a Refusal with that cause.
func (h *Hub) Refused(err error, cause engine.Cause) {
	h.Helper()
	if refusal, ok := errors.AsType[*engine.Refusal](err); !ok || refusal.Cause != cause {
		h.Errorf("got %#v, want a Refusal with cause %d", err, cause)
	}
}

// Begin starts a transaction, which ends with the test at the latest.
func (h *Hub) Begin(mode engine.Mode) engine.Tx {
	h.Helper()
	tx, err := h.DB.Begin(h.Context(), mode)
	h.Must(err)
	h.Cleanup(tx.Rollback)
	return tx
}

// In runs work in a transaction, and commits.
func (h *Hub) In(mode engine.Mode, work func(tx engine.Tx)) {
	h.Helper()
	tx := h.Begin(mode)
	work(tx)
	h.Must(tx.Commit())
}

// Table describes a table. Its columns have their indexes for ids.
func (h *Hub) Table(name string) (t *schema.Table) {
	h.Helper()
	h.In(engine.Read, func(tx engine.Tx) { t = h.tableIn(tx, name) })
	return t
}

func (h *Hub) tableIn(tx engine.Tx, name string) *schema.Table {
	h.Helper()
	db, err := tx.Describe()
	h.Must(err)
	t := db.Table(name)
	if t == nil {
		h.Fatalf("Describe has no table %s", name)
	}
	for i := range t.Columns {
		t.Columns[i].ID = txfile.ColumnID(i)
	}
	return t
}

// Captured describes a table whose key and other given columns are to be logged.
func (h *Hub) Captured(id txfile.TableID, name string, columns ...int) engine.Captured {
	h.Helper()
	t := h.Table(name)
	t.ID = id
	return engine.Captured{Table: t, Columns: slices.Concat(t.Key, columns)}
}

// Install installs capture, and the ledger's tables that it relies on.
func (h *Hub) Install(c engine.Capture) {
	h.Helper()
	h.Capture = c
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.define(tx)
		h.Must(tx.Install(c))
	})
}

func (h *Hub) define(tx engine.Tx) {
	h.Helper()
	installed, err := tx.Installed()
	h.Must(err)
	if !installed {
		h.Must(tx.Define(`CREATE TABLE satchel_meta (name TEXT PRIMARY KEY, n BIGINT, data BLOB) WITHOUT ROWID;
			CREATE INDEX satchel_meta_n ON satchel_meta (n);
			CREATE TABLE satchel_blocks (tbl BIGINT NOT NULL, name TEXT NOT NULL, next BIGINT NOT NULL,
				stop BIGINT NOT NULL)`))
	}
}

// Collect shows the rows that read gives, sorted.
func (h *Hub) Collect(read func(each engine.Each) error) string {
	h.Helper()
	var rows []string
	h.Must(read(func(row []any) error {
		rows = append(rows, value.ShowKey(row))
		return nil
	}))
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// Rows shows the rows of a query as committed, sorted.
func (h *Hub) Rows(sql string) (rows string) {
	h.Helper()
	h.In(engine.Read, func(tx engine.Tx) { rows = h.rowsIn(tx, sql) })
	return rows
}

func (h *Hub) rowsIn(tx engine.Tx, sql string) string {
	h.Helper()
	return h.Collect(func(each engine.Each) error {
		_, err := tx.Run(sql, nil, each)
		return err
	})
}

// Entries returns a table's log as committed, in the order of keys.
func (h *Hub) Entries(c engine.Captured) (entries []engine.Entry) {
	h.Helper()
	h.In(engine.Read, func(tx engine.Tx) {
		h.Must(tx.Entries(c, 0, func(e engine.Entry) error {
			entries = append(entries, e)
			return nil
		}))
	})
	slices.SortStableFunc(entries, func(a, b engine.Entry) int {
		for i, column := range c.Table.Key {
			if order := h.compare(&c.Table.Columns[column], a.Row[i], b.Row[i]); order != 0 {
				return order
			}
		}
		return 0
	})
	return entries
}

// Log shows Entries: + and the key for an Insert, ~ or - and the old values for
// an Update or a Delete, and @ before a node that wrote it.
func (h *Hub) Log(c engine.Captured) string {
	h.Helper()
	var shown []string
	for _, e := range h.Entries(c) {
		if e.Op == txfile.Insert {
			e.Row = e.Row[:len(c.Table.Key)]
		}
		text := map[txfile.Op]string{txfile.Insert: "+", txfile.Update: "~", txfile.Delete: "-"}[e.Op] +
			value.ShowKey(e.Row)
		if e.Writer.Node != 0 {
			text += fmt.Sprint("@", e.Writer.Node)
		}
		shown = append(shown, text)
	}
	return strings.Join(shown, " ")
}

// Lapsed returns the tables of Capture whose capture has lapsed.
func (h *Hub) Lapsed() (names []string) {
	h.Helper()
	h.In(engine.Read, func(tx engine.Tx) {
		var err error
		names, err = tx.Lapsed(h.Capture)
		h.Must(err)
	})
	return names
}

// Fingerprint returns the fingerprint of the schema as committed.
func (h *Hub) Fingerprint() (fingerprint string) {
	h.Helper()
	h.In(engine.Read, func(tx engine.Tx) {
		var err error
		fingerprint, err = tx.Fingerprint()
		h.Must(err)
	})
	return fingerprint
}

// Migrate alters the database by each statement, and commits without an Install.
func (h *Hub) Migrate(statements ...string) (renames []engine.Rename, unlogged []string, err error) {
	h.Helper()
	tx := h.Begin(engine.Migrate)
	defer tx.Rollback()
	for _, statement := range statements {
		renamed, lost, err := tx.Alter(statement, h.Capture)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", statement, err)
		}
		renames = append(renames, renamed...)
		unlogged = append(unlogged, lost...)
	}
	err = tx.Commit()
	return renames, slices.Compact(unlogged), err
}

// Values makes a row, with int64 for int.
func Values(values ...any) []any {
	for i, v := range values {
		if n, ok := v.(int); ok {
			values[i] = int64(n)
		}
	}
	return values
}

// Insert returns the write of a row's first columns.
func Insert(t *schema.Table, values ...any) []engine.Write {
	columns := make([]int, len(values))
	for i := range columns {
		columns[i] = i
	}
	return []engine.Write{{Op: txfile.Insert, Table: t, Columns: columns, Values: Values(values...)}}
}

// Update returns the write of one column, in a table whose key is one column.
func Update(t *schema.Table, key any, column int, v any) []engine.Write {
	return []engine.Write{{Op: txfile.Update, Table: t, Key: Values(key), Columns: []int{column}, Values: Values(v)}}
}

// Delete returns the write that deletes a row.
func Delete(t *schema.Table, key ...any) []engine.Write {
	return []engine.Write{{Op: txfile.Delete, Table: t, Key: Values(key...)}}
}
