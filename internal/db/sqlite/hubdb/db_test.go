package hubdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/enginetest"
)

const plain = "CREATE TABLE t (id INTEGER PRIMARY KEY, v)" + twoRows

func TestReadingChangesNothing(t *testing.T) {
	h := newHub(t, plain)
	before, err := os.ReadFile(h.path)
	h.Must(err)
	table := h.Table("t")
	h.In(engine.Read, func(tx engine.Tx) {
		_, err := tx.Inspect("SELECT * FROM t")
		h.Must(err)
		h.Equal("a write", tx.Write(enginetest.Delete(table, 1)), errReadOnly)
	})
	if after, err := os.ReadFile(h.path); err != nil || !bytes.Equal(before, after) {
		t.Errorf("the file has changed; %v", err)
	}
	h.Begin(engine.ReadWrite).Rollback()
	h.Equal("journal", h.Rows("SELECT * FROM pragma_journal_mode"), "'wal'")
}

func TestOpenRefusesWhatIsNoDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	must(t, os.WriteFile(path, bytes.Repeat([]byte("text "), 100), 0o600))
	if db, err := Open(path, nil); err == nil {
		t.Error("text was opened", db.Close())
	}
}

func TestModesLeaveNothingOnTheirConnection(t *testing.T) {
	h := newHub(t, plain+"; CREATE TABLE child (id INTEGER PRIMARY KEY, t REFERENCES t ON DELETE RESTRICT); "+
		"INSERT INTO child VALUES (1, 1)")
	table := h.Table("t")
	for _, c := range []struct {
		mode engine.Mode
		want string
	}{
		{enginetest.Deferring, "(1, 1) false"},
		{engine.ReadWrite, "(2, 1) true"},
		{engine.Migrate, "(2, 0) false"},
		{engine.Snapshot, "(2, 1) true"},
		{enginetest.Deferring, "(1, 1) false"},
	} {
		tx := h.Begin(c.mode)
		h.Must(tx.Upgrade())
		pragmas := h.Collect(func(each engine.Each) error {
			return tx.Query("SELECT * FROM pragma_synchronous, pragma_foreign_keys", each)
		})
		h.Equal("synchronous, foreign keys, and refused at once",
			fmt.Sprint(pragmas, " ", tx.Write(enginetest.Delete(table, 1)) != nil), c.want)
		tx.Rollback()
	}
}

func TestNothingCommitsAfterSQLiteRollsBack(t *testing.T) {
	h := newHub(t, plain+"; CREATE TRIGGER no BEFORE UPDATE ON t BEGIN SELECT RAISE(ROLLBACK, 'no'); END")
	table := h.Table("t")
	tx := h.Begin(engine.ReadWrite)
	h.Must(tx.Savepoint())
	h.Refused(tx.Write(enginetest.Update(table, 1, 1, "c")), engine.Other)
	for _, err := range []error{tx.Undo(), tx.Write(enginetest.Delete(table, 1)), tx.Commit()} {
		h.Equal("afterwards", err, engine.ErrRolledBack)
	}
	h.Equal("rows", h.Rows("SELECT id FROM t"), "1 2")
}

func TestLargeSavepoint(t *testing.T) {
	h := newHub(t, plain)
	table := h.Table("t")
	large := func() engine.Tx {
		tx := h.Begin(enginetest.Deferring)
		h.Must(tx.Write(enginetest.Update(table, 2, 1, "kept")))
		h.Must(tx.Savepoint())
		h.Must(tx.Write(enginetest.Update(table, 1, 1, make([]byte, journalBudget))))
		h.Must(tx.Savepoint())
		h.Must(tx.Write(enginetest.Delete(table, 2)))
		h.Must(tx.Undo())
		return tx
	}
	const lengths = "SELECT length(v) FROM t"
	tx := large()
	h.Equal("first Undo", tx.Undo(), engine.ErrRolledBack)
	tx.Rollback()
	h.Equal("after it", h.Rows(lengths), "1 1")
	tx = large()
	h.Must(errors.Join(tx.Undo(), tx.Commit()))
	h.Equal("after the second", h.Rows(lengths), "1 4")
	tx = large()
	h.Must(errors.Join(tx.Release(), tx.Commit()))
	h.Equal("after a Release", h.Rows(lengths), fmt.Sprint("4 ", journalBudget))
}

func TestWaitsEndWithTheContext(t *testing.T) {
	h := newHub(t, "PRAGMA journal_mode = WAL; "+plain)
	other, err := Open(h.path, nil)
	h.Must(err)
	defer other.Close()
	release, err := other.LockExclusive(t.Context())
	h.Must(err)
	h.App("BEGIN IMMEDIATE")
	for _, wait := range []func(context.Context) error{
		func(ctx context.Context) error {
			_, err := h.DB.LockShared(ctx)
			return err
		},
		func(ctx context.Context) error {
			_, err := h.DB.Begin(ctx, engine.ReadWrite)
			return err
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		h.Equal("gave up", errors.Is(wait(ctx), context.DeadlineExceeded), true)
		cancel()
	}
	release()
	h.App("COMMIT")
	release, err = h.DB.LockShared(t.Context())
	h.Must(err)
	release()
}

func TestReserve(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v)")
	table := h.Table("t")
	for _, c := range [][2]int64{{0, 1}, {5, 12}, {100, 100}} {
		h.In(engine.ReadWrite, func(tx engine.Tx) {
			first, err := tx.Reserve(table, c[0], 10)
			h.Equal("first key", []any{first, err}, []any{c[1], nil})
		})
		h.App("INSERT INTO t (v) VALUES (0)")
	}
	h.Equal("the application's keys", h.Rows("SELECT id FROM t"), "11 110 22")
	if first, err := h.Begin(engine.ReadWrite).Reserve(table, math.MaxInt64-5, 10); err == nil {
		t.Errorf("ten keys were reserved from %d", first)
	}
}

func TestCanonicalRefusesWhatSQLiteWould(t *testing.T) {
	h := newHub(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INT); "+
		"CREATE TABLE s (i INT, r REAL, t TEXT, b BLOB, a ANY) STRICT")
	for _, name := range []string{"t", "s"} {
		for _, column := range h.Table(name).Columns {
			for _, v := range []any{int64(1), 2.0, 2.5, "3", "x", []byte("4")} {
				h.App("DELETE FROM " + name)
				_, refusal := h.app.Exec(fmt.Sprintf("INSERT INTO %s (%s) VALUES (?)", name, column.Name), v)
				stored, err := h.app.Row(fmt.Sprintf("SELECT %s FROM %s", column.Name, name))
				h.Must(err)
				if got, err := h.DB.Canonical(&column, v); refusal != nil {
					h.Refused(err, engine.BadValue)
				} else if err != nil || !value.Same(got, stored[0]) {
					t.Errorf("%#v in %s.%s is %#v, %v; SQLite has %#v", v, name, column.Name, got, err, stored)
				}
			}
			_, err := h.DB.Canonical(&column, math.NaN())
			h.Refused(err, engine.BadValue)
		}
	}
}

func TestBackup(t *testing.T) {
	h := newHub(t, plain)
	c := h.capture()
	h.App("DELETE FROM t WHERE id = 1; BEGIN; DELETE FROM t")
	dir := t.TempDir()
	path := filepath.Join(dir, "copy.db")
	full := errors.New("the disk is full")
	h.Equal("a failure", h.DB.Backup(fault.With(t.Context(), func(string) error { return full }), path), full)
	h.Must(h.DB.Backup(t.Context(), path))
	h.Equal("a second time", errors.Is(h.DB.Backup(t.Context(), path), fs.ErrExist), true)
	files, err := os.ReadDir(dir)
	h.Must(err)
	info, err := files[0].Info()
	h.Must(err)
	if len(files) != 1 || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the folder has %v: %v, %v", files, info, err)
	}
	fingerprint := h.Fingerprint()
	h.DB, err = Open(path, nil)
	h.Must(err)
	defer h.DB.Close()
	h.Equal("copy", []string{h.Rows("SELECT id FROM t"), h.Log(c), h.Fingerprint()}, []string{"2", "-1", fingerprint})
}
