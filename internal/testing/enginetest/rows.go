package enginetest

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/txfile"
)

var rowTests = []test{
	{"Select", selectRows},
	{"SelectMany", selectMany},
	{"Write", write},
	{"WriteFails", writeFails},
	{"Highest", highest},
	{"Types", types},
	{"Run", run},
	{"Inspect", inspect},
	{"Materialize", materialize},
}

func selectRows(h *Hub) {
	account, price := h.Table("account"), h.Table("price")
	id := []int{0}
	tx := h.Begin(engine.ReadWrite)
	for want, s := range map[string]engine.Selection{
		"1 2 3":   {Table: account, Columns: id},
		"":        {Table: account, Columns: id, By: id},
		"'Birch'": {Table: account, Columns: []int{1}, By: id, Values: [][]any{Values(2)}, Lock: true},
		"1": {Table: account, Columns: id, By: id,
			Values: [][]any{Values(1), Values(9), Values("one"), Values(1.5), Values(nil)}},
		"3":   {Table: account, Columns: id, By: []int{2}, Values: [][]any{Values(nil)}},
		"2 3": {Table: account, Columns: id, By: []int{2}, Values: [][]any{Values("south"), Values(nil)}},
		"1 3": {Table: account, Columns: id, By: []int{2, 3},
			Values: [][]any{Values(nil, 30), Values("north", 10), Values(nil, 20)}},
		"110 200": {Table: price, Columns: []int{2}, By: price.Key,
			Values: [][]any{Values("south", 1), Values("north", 2), Values("south", 2)}},
		"(1, 11, 1, 0) (2, 21, 0, 1) (3, 31, 0, 1)": {
			Table: account, Columns: id, Expressions: []string{"account.balance + 1"},
			Tests: []string{"region = 'north'", "balance > 10 OR id < 0"},
		},
	} {
		h.Equal("selection", h.Collect(func(each engine.Each) error { return tx.Select(s, each) }), want)
	}
}

func selectMany(h *Hub) {
	h.App(`WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 3009) INSERT INTO price ` +
		`SELECT i, 'west', i FROM n`)
	price := h.Table("price")
	tx := h.Begin(engine.Read)
	for _, count := range []int{2, 9, 513, 2500} {
		for _, by := range [][]int{{2}, {0, 1}, {2, 0}} {
			s := engine.Selection{Table: price, Columns: []int{0}, By: by}
			for i := range count {
				tuple := Values(i+300, i+300)[:len(by)]
				if slices.Contains(by, 1) {
					tuple[1] = "west"
				}
				s.Values = append(s.Values, tuple)
			}
			rows, distinct := 0, map[any]bool{}
			h.Must(tx.Select(s, func(row []any) error {
				rows, distinct[row[0]] = rows+1, true
				if rows%100 != 1 {
					return nil
				}
				inner := engine.Selection{Table: price, Columns: []int{0}, By: []int{2},
					Values: [][]any{Values(10), Values(11)}}
				return tx.Select(inner, func([]any) error { return nil })
			}))
			h.Equal("rows, and distinct rows", []int{rows, len(distinct)}, []int{count, count})
		}
	}
}

func write(h *Hub) {
	account, visit, price := h.Table("account"), h.Table("visit"), h.Table("price")
	expecting := Update(account, 3, 2, "east")
	expecting[0].Expect = Values(nil)
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		h.Must(tx.Write(slices.Concat(
			Insert(account, 4, "it's ? :x"), Insert(visit, 4, 4, ""), Update(account, 2, 3, 21),
			Update(account, 2, 3, 22),
			Update(visit, 3, 0, 30), Delete(account, 1), Delete(price, "south", 1), expecting,
			// Names change places, which works in this order only.
			Update(account, 2, 1, "spare"), Update(account, 3, 1, "Birch"), Update(account, 2, 1, "Cedar"),
		)))
	})
	h.Equal("accounts", h.Rows("SELECT * FROM account"),
		"(2, 'Cedar', 'south', 22) (3, 'Birch', 'east', 30) (4, 'it''s ? :x', NULL, NULL)")
	h.Equal("visits", h.Rows("SELECT * FROM visit"), "(30, 2, 'third') (4, 4, '')")
	h.Equal("prices", h.Rows("SELECT cents FROM price"), "100 200")
}

func writeFails(h *Hub) {
	account, visit := h.Table("account"), h.Table("visit")
	tx := h.Begin(engine.ReadWrite)
	try := func(writes []engine.Write) error {
		h.Must(tx.Savepoint())
		defer func() { h.Must(tx.Undo()) }()
		return tx.Write(writes)
	}
	h.Refused(try(Insert(account, 1, "Again")), engine.Unique)
	h.Refused(try(Update(account, 1, 1, "Birch")), engine.Unique)
	h.Refused(try(Insert(account, 4, nil)), engine.NotNull)
	h.Refused(try(Update(account, 1, 3, -1)), engine.Check)
	h.Refused(try(Insert(visit, 4, 9)), engine.ForeignKey)
	stale := Update(account, 1, 1, "Alder")
	stale[0].Expect = Values("ash")
	for _, writes := range [][]engine.Write{
		Update(account, 9, 3, 1), Delete(account, 9), stale, slices.Concat(Delete(visit, 1), Delete(visit, 1)),
	} {
		if err := try(writes); !errors.Is(err, engine.ErrNoRowChanged) {
			h.Errorf("got %v, want ErrNoRowChanged", err)
		}
	}
	absent := *account
	absent.Name = "absent"
	if err := try(Delete(&absent, 1)); err == nil || errors.As(err, new(*engine.Refusal)) {
		h.Errorf("a missing table gave %#v, which would reject a node's work", err)
	}

	huge := strings.Repeat("é", memory.Huge/2)
	h.Must(tx.Write(Update(account, 1, 2, huge)))
	shrink := Update(account, 1, 2, "north")
	shrink[0].Expect = Values(huge + "!")
	if err := tx.Write(shrink); !errors.Is(err, engine.ErrNoRowChanged) {
		h.Errorf("expecting another huge value gave %v, want ErrNoRowChanged", err)
	}
	shrink[0].Expect = Values(huge)
	h.Must(tx.Write(shrink))
}

func highest(h *Hub) {
	account := h.Table("account")
	tx := h.Begin(engine.Read)
	wants := map[[2]int64]string{{0, 1 << 40}: "[3 true]", {1, 3}: "[2 true]", {3, 4}: "[3 true]", {4, 9}: "[0 false]"}
	for bounds, want := range wants {
		key, found, err := tx.Highest(account, bounds[0], bounds[1])
		h.Must(err)
		h.Equal("highest", []any{key, found}, want)
	}
}

func types(h *Hub) {
	account := h.Table("account")
	name, balance := &account.Columns[1], &account.Columns[3]
	for _, c := range []struct {
		column      *schema.Column
		given, want any
	}{{balance, "12", int64(12)}, {balance, 12.0, int64(12)}, {balance, nil, nil}, {name, int64(12), "12"}} {
		if got, err := h.DB.Canonical(c.column, c.given); err != nil || got != c.want {
			h.Errorf("%#v in %s is %#v, %v; want %#v", c.given, c.column.Name, got, err, c.want)
		}
	}
	h.Equal("order", []bool{
		h.compare(balance, int64(9), int64(10)) < 0, h.compare(balance, nil, int64(-1)) < 0,
		h.compare(name, "b", "a") > 0, h.compare(name, "a", "a") == 0,
	}, "[true true true true]")
}

func (h *Hub) compare(c *schema.Column, a, b any) int {
	order, err := h.DB.Compare(c, a, b)
	h.Must(err)
	return order
}

func run(h *Hub) {
	tx := h.Begin(engine.ReadWrite)
	h.Equal("result", h.Collect(func(each engine.Each) error {
		names, err := tx.Run(`SELECT 0; UPDATE account SET balance = balance + :by WHERE id = :new.id; -- :not_this;
			SELECT balance, ':nor;this' AS remark FROM account WHERE id = :new.id OR name = :name;`,
			map[string]any{"by": int64(5), "new.id": int64(2), "name": "x' OR 'a' = 'a", "spare": nil}, each)
		h.Equal("names", names, "[balance remark]")
		return err
	}), "(25, ':nor;this')")
	try := func(sql string) error {
		h.Must(tx.Savepoint())
		defer func() { h.Must(tx.Undo()) }()
		_, err := tx.Run(sql, nil, nil)
		return err
	}
	h.Refused(try("UPDATE account SET balance = -1"), engine.Check)
	const overflows = "SELECT abs(balance - balance - 9223372036854775807 - 1) FROM account"
	if err := try(overflows); !errors.As(err, new(*engine.Refusal)) {
		h.Errorf("an overflow gave %#v, want a Refusal", err)
	}
	for _, sql := range []string{"SELECT :unbound", "COMMIT", "DELETE FROM visit; ROLLBACK"} {
		if try(sql) == nil {
			h.Errorf("%s ran", sql)
		}
	}
	tx.Rollback()
	h.Equal("balances", h.Rows("SELECT balance FROM account"), "10 20 30")
}

func inspect(h *Hub) {
	tx := h.Begin(engine.ReadWrite)
	for sql, want := range map[string]string{
		"SELECT t.rep, n.id AS account FROM territory t, northern n " +
			"WHERE t.rep = :node": "[[rep account] [account territory] false false]",
		"SELECT count(*) AS n FROM visit;":                    "[[n] [visit] false false]",
		"SELECT rep FROM territory JOIN price USING (region)": "[[rep] [price territory] false false]",
		"SELECT id FROM visit WHERE random() > 0":             "[[id] [visit] true false]",
		"SELECT id FROM visit WHERE CURRENT_DATE IS NOT NULL": "[[id] [visit] true false]",
	} {
		s, err := tx.Inspect(sql)
		h.Must(err)
		var names []string
		for _, c := range s.Columns {
			names = append(names, c.Name)
		}
		h.Equal(sql, []any{names, slices.Sorted(slices.Values(s.Reads)), s.Volatile, s.Writes}, want)
	}
	s, err := tx.Inspect("DELETE FROM visit")
	h.Must(err)
	h.Equal("a delete writes, and has not run", []any{s.Writes, h.rowsIn(tx, "SELECT count(*) FROM visit")}, "[true 3]")
	for _, sql := range []string{"SELECT 1 FROM absent", `SELECT "absent" FROM visit`, "SELEKT 1"} {
		h.Must(tx.Savepoint())
		if _, err := tx.Inspect(sql); err == nil {
			h.Errorf("%s compiled", sql)
		}
		h.Must(tx.Undo())
	}
}

func materialize(h *Hub) {
	const query = "SELECT account, count(*) AS visits FROM visit GROUP BY account"
	totals := &schema.Table{ID: 1, Name: "satchel_query_totals", Key: []int{0}}
	captured := engine.Captured{Table: totals, Columns: []int{0, 1}}
	h.In(engine.ReadWrite, func(tx engine.Tx) {
		s, err := tx.Inspect(query)
		h.Must(err)
		totals.Columns = s.Columns
		for i := range totals.Columns {
			totals.Columns[i].ID = txfile.ColumnID(i)
		}
		h.Must(tx.DefineQuery(totals))
		h.Must(tx.DefineQuery(totals))
		h.Must(tx.Materialize(totals, query))
	})
	h.Install(engine.Capture{Tables: []engine.Captured{captured}})
	for _, step := range [][2]string{
		{"UPDATE visit SET note = 'same totals'", ""},
		{"UPDATE visit SET account = 3 WHERE id IN (2, 3)", "~(1, 2) -(2, 1) +3"},
	} {
		h.App(step[0])
		h.In(engine.ReadWrite, func(tx engine.Tx) { h.Must(tx.Materialize(totals, query)) })
		h.Equal("log", h.Log(captured), step[1])
	}
	tx := h.Begin(engine.ReadWrite)
	all := engine.Selection{Table: totals, Columns: []int{0, 1}}
	h.Equal("totals", h.Collect(func(each engine.Each) error { return tx.Select(all, each) }), "(1, 1) (3, 2)")
	if tx.Materialize(totals, "SELECT account, id AS visits FROM visit") == nil {
		h.Error("a query gave one key twice")
	}
	tx.Rollback()

	h.Install(engine.Capture{})
	if h.Begin(engine.Read).Select(all, func([]any) error { return nil }) == nil {
		h.Error("the table of a query outlived its capture")
	}
}
