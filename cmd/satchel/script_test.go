package main

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/model/sqltext"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"satchel": main}) }

// scriptCommands are those of the scripts, beyond testscript's own. Other test
// files may add to them from init.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"sql":   scriptSQL,
	"exits": scriptExits,
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/script", Cmds: scriptCommands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// scriptSQL is `sql DB STATEMENTS…`: an outside application, with foreign keys on,
// that makes DB if need be. An argument that ends in .sql names a file. Rows go
// to stdout as a|b, and an error to stderr.
func scriptSQL(ts *testscript.TestScript, wantFailure bool, args []string) {
	if len(args) < 2 {
		ts.Fatalf("usage: sql DB STATEMENTS…")
	}
	db, err := sql.Open("sqlite3", ts.MkAbs(args[0])+"?_foreign_keys=1&_busy_timeout=30000&_sync=0")
	ts.Check(err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	fmt.Fprint(ts.Stdout())
	for _, text := range args[1:] {
		if strings.HasSuffix(text, ".sql") {
			text = ts.ReadFile(text)
		}
		for _, statement := range sqltext.SQLite.Statements(text) {
			if err := printRows(ts, db, statement); err != nil {
				fmt.Fprintln(ts.Stderr(), err)
				if !wantFailure {
					ts.Fatalf("%s: %v", statement, err)
				}
				return
			}
		}
	}
	if wantFailure {
		ts.Fatalf("the statements did not fail")
	}
}

func printRows(ts *testscript.TestScript, db *sql.DB, statement string) error {
	rows, err := db.Query(statement)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	for rows.Next() {
		cells, texts := make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			cells[i] = &sql.NullString{}
		}
		ts.Check(rows.Scan(cells...))
		for i, cell := range cells {
			texts[i] = "NULL"
			if cell.(*sql.NullString).Valid {
				texts[i] = cell.(*sql.NullString).String
			}
		}
		fmt.Fprintln(ts.Stdout(), strings.Join(texts, "|"))
	}
	return rows.Err()
}

// scriptExits is `exits CODE PROGRAM ARGS…`: the program must end with that code.
func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARGS…")
	}
	ended := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		ended = err.Error()
	}
	if ended != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", ended, args[0])
	}
}
