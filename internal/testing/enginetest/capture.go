package enginetest

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/txfile"
)

var captureTests = []test{
	{"Entries", entries},
	{"Masks", masks},
	{"Attribute", attribute},
	{"Cursor", cursor},
	{"Keys", keys},
	{"Consume", consume},
	{"Touched", touched},
	{"NextID", nextID},
}

// capture logs account with its region and visit with its account, and watches territory.
func (h *Hub) capture() (account, visit engine.Captured) {
	h.Helper()
	account, visit = h.Captured(1, "account", 2), h.Captured(2, "visit", 1)
	h.Install(engine.Capture{Tables: []engine.Captured{account, visit}, Watched: []*schema.Table{h.Table("territory")}})
	return account, visit
}

func entries(h *Hub) {
	account, visit, price := h.Captured(1, "account", 2), h.Captured(2, "visit", 1), h.Captured(3, "price")
	account.Tests = []string{"account.region = 'north'"}
	h.Install(engine.Capture{Tables: []engine.Captured{account, visit, price}})
	h.App("UPDATE account SET balance = balance; UPDATE price SET cents = cents")
	h.App("INSERT INTO account VALUES (4, 'Dogwood', 'north', 0)")
	h.App("UPDATE account SET region = 'east' WHERE id = 4")
	h.App("UPDATE account SET balance = 1 WHERE id = 4")
	h.App("UPDATE account SET id = 5 WHERE id = 3")
	h.App("DELETE FROM account WHERE id = 1")
	h.Equal("accounts", h.Log(account), "-(1, 'north', 1) -(3, NULL, 0) +4 ~(4, 'north', 1) ~(4, 'east', 0) +5")
	h.Equal("visits", h.Log(visit), "-(1, 1) -(2, 1)")
	h.In(engine.Read, func(tx engine.Tx) {
		logged, err := tx.Logged(h.Capture)
		h.Must(err)
		h.Equal("logged", slices.Sorted(slices.Values(logged)), "[1 2]")
	})
	h.App("UPDATE price SET product = 3 WHERE cents = 110")
	h.Equal("prices", h.Log(price), "-('south', 1) +('south', 3)")
}

func masks(h *Hub) {
	account, _ := h.capture()
	h.App("UPDATE account SET name = 'Alder', balance = NULL WHERE id = 1")
	h.App("UPDATE account SET region = 'east' WHERE id = 3")
	h.App("DELETE FROM account WHERE id = 2")
	logged := h.Entries(account)
	if len(logged) != 3 {
		h.Fatalf("the log has %v", logged)
	}
	both := engine.Bit(1) | engine.Bit(3)
	h.Equal("changed", []engine.Mask{logged[0].Changed.Mask & both, logged[2].Changed.Mask & engine.Bit(2)},
		[]engine.Mask{both, engine.Bit(2)})
	seen := map[any]txfile.Op{}
	h.Must(h.Begin(engine.Read).Entries(account, engine.Bit(2), func(e engine.Entry) error {
		seen[e.Row[0]] = e.Op
		return nil
	}))
	h.Equal("entries for the region", []txfile.Op{seen[int64(2)], seen[int64(3)]},
		[]txfile.Op{txfile.Delete, txfile.Update})
}

func attribute(h *Hub) {
	account, visit := h.capture()
	h.In(Deferring, func(tx engine.Tx) {
		h.Must(tx.Attribute(engine.Writer{Node: 7}))
		h.Must(tx.Write(Delete(account.Table, 2)))
		h.Must(tx.Savepoint())
		h.Must(tx.Attribute(engine.Writer{Node: 8}))
		h.Must(tx.Write(Insert(account.Table, 6, "Undone")))
		h.Must(tx.Undo())
		h.Must(tx.Attribute(engine.Writer{Node: 8}))
		h.Must(tx.Write(Insert(account.Table, 4, "Dogwood")))
		h.Must(tx.Attribute(engine.Writer{}))
		h.Must(tx.Write(Insert(account.Table, 5, "Elm")))
	})
	h.App("DELETE FROM account WHERE id = 3")
	h.Equal("accounts", h.Log(account), "-(2, 'south')@7 -(3, NULL) +4@8 +5")
	h.Equal("visits", h.Log(visit), "-(3, 2)@7")
}

// cursor reads on across an undo, a rollback and a commit.
func cursor(h *Hub) {
	account, _ := h.capture()
	account.Since = new(engine.Cursor)
	read := func(tx engine.Tx) (keys []int64) {
		h.Must(tx.Entries(account, 0, func(e engine.Entry) error {
			keys = append(keys, e.Row[0].(int64))
			return nil
		}))
		return keys
	}
	expect := func(tx engine.Tx, key int64) {
		h.Helper()
		if keys := read(tx); !slices.Contains(keys, key) {
			h.Errorf("the cursor gave %v, without %d", keys, key)
		}
	}
	h.App("INSERT INTO account (id, name) VALUES (9, 'Yew')")
	abandoned := h.Begin(engine.ReadWrite)
	expect(abandoned, 9)
	h.Must(abandoned.Attribute(engine.Writer{Node: 7}))
	h.Must(abandoned.Savepoint())
	h.Must(abandoned.Write(Insert(account.Table, 4, "Undone")))
	expect(abandoned, 4)
	h.Must(abandoned.Undo())
	h.Must(abandoned.Write(Insert(account.Table, 5, "Elm")))
	expect(abandoned, 5)
	abandoned.Rollback()

	h.App("DELETE FROM account WHERE id = 3")
	h.In(engine.ReadWrite, func(tx engine.Tx) { expect(tx, 3) })
	h.App("DELETE FROM account WHERE id = 2")
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Attribute(engine.Writer{Node: 7}))
		keys := read(tx)
		h.Must(tx.Attribute(engine.Writer{}))
		h.Equal("new and old entries", []bool{slices.Contains(keys, 2), slices.Contains(keys, 9)}, []bool{true, false})
	})
}

// keys searches a long log often enough for an engine to index it.
func keys(h *Hub) {
	account, _ := h.capture()
	h.App(`WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
		INSERT INTO account (id, name) SELECT i, 'Tree ' || i FROM n`)
	before := h.Fingerprint()
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		for key := int64(10); key < 60; key++ {
			h.Must(tx.Savepoint())
			h.Must(tx.Write(Delete(account.Table, key)))
			var ops []txfile.Op
			sought := account
			sought.Keys = [][]any{{key}}
			h.Must(tx.Entries(sought, 0, func(e engine.Entry) error {
				if e.Row[0] == key {
					ops = append(ops, e.Op)
				}
				return nil
			}))
			h.Equal("entries", ops, []txfile.Op{txfile.Insert, txfile.Delete})
			h.Must(tx.Release())
		}
	})
	h.Equal("fingerprint", h.Fingerprint(), before)
	h.In(engine.Snapshot, func(tx engine.Tx) { h.Must(tx.Consume(account)) })
	h.Equal("after the cycle", h.Log(account), "")
}

func consume(h *Hub) {
	account, visit := h.capture()
	h.App("DELETE FROM account WHERE id = 2")
	abandoned := h.Begin(engine.Snapshot)
	h.Must(abandoned.Consume(account))
	h.Must(abandoned.Upgrade())
	h.Must(abandoned.Pause())
	abandoned.Rollback()
	h.Equal("after a cycle that failed", h.Log(account), "-(2, 'south')")

	h.In(engine.Snapshot, func(tx engine.Tx) {
		h.Equal("snapshot", h.rowsIn(tx, "SELECT id FROM account"), "1 3")
		h.App("DELETE FROM account WHERE id = 3")
		h.Must(tx.Consume(account))
		h.App("INSERT INTO account (id, name) VALUES (4, 'Dogwood')")
		h.Must(tx.Upgrade())
		h.Must(tx.Insert("satchel_meta", []string{"name"}, [][]any{{"a"}}))
		h.Must(tx.Pause())
		h.Must(tx.Insert("satchel_meta", []string{"name"}, [][]any{{"b"}}))
	})
	h.Equal("accounts", h.Log(account), "-(3, NULL) +4")
	h.Equal("visits", h.Log(visit), "-(3, 2)")
	h.Equal("ledger", h.Rows("SELECT name FROM satchel_meta"), "'a' 'b'")
	h.Equal("lapsed", h.Lapsed(), "[]")
}

func touched(h *Hub) {
	h.capture()
	cycle := func(peek bool, meanwhile string) (names []string) {
		h.In(engine.Snapshot, func(tx engine.Tx) {
			var err error
			names, err = tx.Touched(peek)
			h.Must(err)
			if meanwhile != "" {
				h.App(meanwhile)
			}
			h.Must(tx.Upgrade())
		})
		return names
	}
	cycle(false, "")
	h.App("DELETE FROM visit")
	h.Equal("idle", cycle(false, ""), "[]")
	changes := []string{"INSERT INTO territory VALUES ('bo', 'south')", "UPDATE territory SET region = 'east'",
		"DELETE FROM territory"}
	for _, sql := range changes {
		h.App(sql)
		h.Equal("peek after "+sql, cycle(true, ""), "[territory]")
		h.Equal("first cycle", cycle(false, "INSERT INTO territory VALUES ('cy', 'west')"), "[territory]")
		h.Equal("after a change during it", cycle(false, ""), "[territory]")
		h.Equal("idle again", cycle(false, ""), "[]")
	}
}

func nextID(h *Hub) {
	visit := h.Captured(2, "visit")
	visit.Leased = true
	h.Install(engine.Capture{Tables: []engine.Captured{visit}})
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Insert("satchel_blocks", []string{"tbl", "name", "next", "stop"},
			[][]any{{2, "visit", 100, 110}, {2, "visit", 200, 210}}))
	})
	inserts := [][2]string{{"50", "100"}, {"100", "101"}, {"105", "106"}, {"102", "106"}, {"110", "106"},
		{"109", "200"}}
	for _, step := range inserts {
		h.App("INSERT INTO visit (id) VALUES (" + step[0] + ")")
		h.Equal("next key after "+step[0], h.Rows("SELECT id FROM satchel_next_id WHERE name = 'visit'"), step[1])
	}
}
