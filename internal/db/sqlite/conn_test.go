package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

// scratch is a database in memory whose methods fail the test.
type scratch struct {
	*Conn
	t *testing.T
}

func newScratch(t *testing.T, script string) scratch {
	t.Helper()
	c, err := Memory(nil)
	s := scratch{c, t}
	s.must(err)
	t.Cleanup(func() { c.Close() })
	s.must(c.Script(script))
	return s
}

func (s scratch) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s scratch) table(name string) *schema.Table {
	s.t.Helper()
	t, err := s.DescribeTable(name)
	s.must(err)
	return t
}

// gives compares the sorted rows of read with want.
func (s scratch) gives(read func(engine.Each) error, want string) {
	s.t.Helper()
	var rows []string
	s.must(read(func(row []any) error {
		rows = append(rows, value.ShowKey(row))
		return nil
	}))
	slices.Sort(rows)
	if strings.Join(rows, " ") != want {
		s.t.Errorf("got %s, want %s", rows, want)
	}
}

func (s scratch) holds(sql, want string) {
	s.t.Helper()
	s.gives(func(each engine.Each) error { return s.Query(sql, each) }, want)
}

func (s scratch) refused(err error, cause engine.Cause) {
	s.t.Helper()
	if refusal, ok := errors.AsType[*engine.Refusal](err); !ok || refusal.Cause != cause {
		s.t.Errorf("got %#v, want a Refusal with cause %d", err, cause)
	}
}

// failed expects an error that is no verdict on the data.
func (s scratch) failed(err error, saying string) {
	s.t.Helper()
	if err == nil || errors.As(err, new(*engine.Refusal)) || !strings.Contains(err.Error(), saying) {
		s.t.Errorf("got %#v, want an error that says %q and is no Refusal", err, saying)
	}
}

func TestOpenFindsExactlyThatFile(t *testing.T) {
	name := "a b#%41?mode=ro.db"
	if runtime.GOOS == "windows" {
		name = "a b#%41.db"
	}
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	s := scratch{t: t}
	if _, err := Open(path, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	_, err := Open(dir, nil)
	s.failed(err, "is a folder")
	s.must(os.WriteFile(path, nil, 0o600))
	s.Conn, err = Open(path, nil)
	s.must(err)
	s.must(errors.Join(s.Script("CREATE TABLE t (a)"), s.Close()))
	files, err := os.ReadDir(dir)
	s.must(err)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || len(files) != 1 {
		t.Errorf("the folder has %v, %v", files, err)
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (a, day DATE, at TIMESTAMP, ok BOOLEAN)")
	values := []any{nil, int64(math.MinInt64), math.Copysign(0, -1), 5e-324, "", "a\x00\xff", []byte{}, []byte{0}}
	for _, v := range values {
		if row, err := s.Row("SELECT ?", v); err != nil || !value.Same(row[0], v) {
			t.Errorf("%#v came back as %#v, %v", v, row, err)
		}
	}
	_, err := s.Exec("INSERT INTO t VALUES (?, 'soon', 5, ?)", []byte(nil), uint8(2))
	s.must(err)
	s.holds("SELECT * FROM t", "(x'', 'soon', 5, 2)")
	s.must(s.Script("ALTER TABLE t ADD COLUMN more DATE DEFAULT '2020-01-02'"))
	s.holds("SELECT * FROM t", "(x'', 'soon', 5, 2, '2020-01-02')")
}

func TestNothingIsSilentlyLeftOut(t *testing.T) {
	s := newScratch(t, "CREATE TABLE t (a, b)")
	_, err := s.Exec("INSERT INTO t VALUES (1, 2); DELETE FROM t")
	s.failed(err, "more than one statement")
	_, err = s.Exec("INSERT INTO t VALUES (?, ?)", 1)
	s.failed(err, "takes 2 values")
	s.holds("SELECT * FROM t; -- nothing", "")
}

func TestKeptStatementsAreBounded(t *testing.T) {
	s := newScratch(t, "")
	s.gives(func(each engine.Each) error {
		return s.Query("VALUES (1), (2)", func(row []any) error {
			for i := range maxCached + 1 {
				if n, err := s.Int(fmt.Sprint("SELECT ", i)); n != int64(i) {
					return fmt.Errorf("%d came back as %d: %w", i, n, err)
				}
			}
			return each(row)
		})
	}, "1 2")
	if len(s.statements) > maxCached {
		t.Errorf("%d statements are kept", len(s.statements))
	}
}

func TestErrorsAreSorted(t *testing.T) {
	s := newScratch(t, `PRAGMA foreign_keys = ON;
		CREATE TABLE p (id INTEGER PRIMARY KEY, n INT UNIQUE NOT NULL CHECK (n > 0)) STRICT;
		CREATE TABLE c (p REFERENCES p ON DELETE RESTRICT);
		CREATE TRIGGER no BEFORE UPDATE ON c BEGIN SELECT RAISE(ROLLBACK, 'no'); END;
		INSERT INTO p VALUES (1, 1); INSERT INTO c VALUES (1)`)
	for sql, cause := range map[string]engine.Cause{
		"INSERT INTO p VALUES (1, 2)": engine.Unique, "INSERT INTO p VALUES (2, 1)": engine.Unique,
		"UPDATE p SET n = NULL": engine.NotNull, "UPDATE p SET n = 0": engine.Check,
		"UPDATE p SET n = 'x'": engine.BadValue, "UPDATE p SET id = 'x'": engine.BadValue,
		"INSERT INTO c VALUES (2)": engine.ForeignKey, "DELETE FROM p": engine.ForeignKey,
	} {
		_, err := s.Exec(sql)
		s.refused(err, cause)
	}
	err := s.Transact(context.Background(), "test", func() error {
		s.must(s.Savepoint())
		_, err := s.Exec("UPDATE c SET p = 1")
		s.refused(err, engine.Other)
		return s.Undo()
	})
	if !errors.Is(err, engine.ErrRolledBack) {
		t.Errorf("Undo after RAISE(ROLLBACK) gave %v", err)
	}
}
