package enginetest

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/system/fault"
)

var transactionTests = []test{
	{"Ledger", ledger},
	{"ReadSeesOneSnapshot", readSeesOneSnapshot},
	{"Savepoints", savepoints},
	{"DeferredConstraint", deferredConstraint},
	{"Cancel", cancel},
	{"FaultAtCommit", faultAtCommit},
	{"Lock", lock},
}

func ledger(h *Hub) {
	type label string
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		installed, err := tx.Installed()
		h.Equal("installed at first", []any{installed, err}, "[false <nil>]")
		h.define(tx)
		installed, err = tx.Installed()
		h.Equal("installed", []any{installed, err}, "[true <nil>]")
		h.Must(tx.Insert("satchel_meta", []string{"name", "n", "data"}, [][]any{
			{label("a"), uint32(7), []byte{0, 1}}, {"b?", int64(1) << 62, []byte{}}, {"c", nil, nil},
		}))
		changed, err := tx.Exec("UPDATE satchel_meta SET n = n + ? WHERE n > ?", 1, uint8(0))
		h.Equal("changed", []any{changed, err}, "[2 <nil>]")
	})
	h.In(engine.Read, func(tx engine.Tx) {
		const sql = "SELECT name, n, data FROM satchel_meta WHERE name <> ?"
		h.Equal("rows", h.Collect(func(each engine.Each) error { return tx.Query(sql, each, "") }),
			"('a', 8, x'0001') ('b?', 4611686018427387905, x'') ('c', NULL, NULL)")
		pairs := 0
		h.Must(tx.Query(sql, func(row []any) error {
			return tx.Query(sql, func([]any) error {
				pairs++
				return nil
			}, row[0])
		}, ""))
		h.Equal("rows of a query within itself", pairs, 6)
		stop := errors.New("stop")
		h.Equal("error of each", errors.Is(tx.Query(sql, func([]any) error { return stop }, ""), stop), true)
	})
}

func readSeesOneSnapshot(h *Hub) {
	h.Install(engine.Capture{})
	tx := h.Begin(engine.Read)
	h.Equal("before", h.rowsIn(tx, "SELECT count(*) FROM visit"), 3)
	h.App("DELETE FROM visit")
	writer := h.Begin(engine.ReadWrite)
	h.Equal("after", h.rowsIn(tx, "SELECT count(*) FROM visit"), 3)
	h.Equal("a writer", h.rowsIn(writer, "SELECT count(*) FROM visit"), 0)
	h.Equal("a new reader", h.Rows("SELECT count(*) FROM visit"), 0)
}

func savepoints(h *Hub) {
	account := h.Table("account")
	for _, mode := range []engine.Mode{Deferring, engine.ReadWrite} {
		h.In(mode, func(tx engine.Tx) {
			claimed, err := tx.Claim(1)
			h.Equal("claim", []any{claimed, err}, "[true <nil>]")
			h.Must(tx.Savepoint())
			h.Must(tx.Write(Insert(account, 4, "Dogwood")))
			h.Must(tx.Savepoint())
			h.Must(tx.Write(Insert(account, 5, "Elm")))
			h.Refused(tx.Write(Insert(account, 6, "Elm")), engine.Unique)
			h.Must(tx.Undo())
			h.Must(tx.Release())
			h.Must(tx.Savepoint())
			h.Must(tx.Savepoint())
			h.Must(tx.Write(Insert(account, 7, "Fir")))
			h.Must(tx.Release())
			h.Must(tx.Undo())
		})
		h.Equal("kept", h.Rows("SELECT id FROM account"), "1 2 3 4")
		h.App("DELETE FROM account WHERE id = 4")
	}
	tx := h.Begin(engine.ReadWrite)
	h.Must(tx.Write(Delete(account, 3)))
	tx.Rollback()
	h.Equal("after a rollback", h.Rows("SELECT id FROM account"), "1 2 3")
}

func deferredConstraint(h *Hub) {
	h.App("CREATE TABLE memo (id BIGINT PRIMARY KEY, account BIGINT REFERENCES account DEFERRABLE INITIALLY DEFERRED)")
	memo, account := h.Table("memo"), h.Table("account")
	for _, mode := range []engine.Mode{Deferring, engine.ReadWrite} {
		tx := h.Begin(mode)
		h.Must(tx.Write(Insert(memo, 1, 9)))
		h.Refused(tx.Commit(), engine.ForeignKey)
	}
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Write(append(Insert(memo, 2, 9), Insert(account, 9, "Ivy")...)))
	})
	h.Equal("memos", h.Rows("SELECT id FROM memo"), 2)
}

func cancel(h *Hub) {
	account := h.Table("account")
	ctx, stop := context.WithCancel(h.Context())
	defer stop()
	tx, err := h.DB.Begin(ctx, engine.ReadWrite)
	h.Must(err)
	defer tx.Rollback()
	h.Must(tx.Write(Delete(account, 3)))
	stop()
	if tx.Write(Delete(account, 2)) == nil || tx.Commit() == nil {
		h.Error("a cancelled transaction went on")
	}
	h.Equal("accounts", h.Rows("SELECT id FROM account"), "1 2 3")
}

func faultAtCommit(h *Hub) {
	account := h.Table("account")
	full := errors.New("the disk is full")
	for failing, want := range []string{"1 2 3", "1 2"} {
		points := 0
		tx, err := h.DB.Begin(fault.With(h.Context(), func(string) error {
			points++
			if points > failing {
				return full
			}
			return nil
		}), engine.ReadWrite)
		h.Must(err)
		h.Must(tx.Write(Delete(account, 3)))
		h.Equal("commit failed", errors.Is(tx.Commit(), full), true)
		h.Equal("accounts", h.Rows("SELECT id FROM account"), want)
	}
}

func lock(h *Hub) {
	type locker = func(context.Context) (func(), error)
	pairs := [][2]locker{
		{h.DB.LockExclusive, h.DB.LockExclusive},
		{h.DB.LockExclusive, h.DB.LockShared},
		{h.DB.LockShared, h.DB.LockExclusive},
	}
	for _, pair := range pairs {
		release, err := pair[0](h.Context())
		h.Must(err)
		brief, stop := context.WithTimeout(h.Context(), 30*time.Millisecond)
		if again, err := pair[1](brief); err == nil {
			again()
			h.Error("the lock was given twice")
		}
		stop()
		time.AfterFunc(10*time.Millisecond, release)
		again, err := pair[1](h.Context())
		h.Must(err)
		again()
	}
}

// Deferring is the mode with both options, as the hub applies in it.
const Deferring = engine.ReadWrite | engine.NoSync | engine.DeferForeignKeys
