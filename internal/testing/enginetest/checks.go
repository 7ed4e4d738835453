package enginetest

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

var checkTests = []test{
	{"a row fails a check, and NULL passes", func(h *Hub) {
		account := h.Table("account")
		tx := h.Begin(engine.Read)
		for id, want := range map[int]bool{1: false, 2: true, 3: false, 9: false} {
			fails, err := engine.FailsCheck(tx, account, "region = :node -- why", "north", Values(id))
			h.Must(err)
			h.Equal("fails", []any{id, fails}, []any{id, want})
		}
		for id, want := range map[int]bool{2: true, 3: false} {
			fails, err := engine.FailsCheck(tx, account, "region = :node", "north", Values(1), Values(id), Values(9))
			h.Must(err)
			h.Equal("fails among others", []any{id, fails}, []any{id, want})
		}
	}},
	{"rows without their parent are found", func(h *Hub) {
		h.App(`CREATE TABLE child (id BIGINT PRIMARY KEY, account BIGINT);
			INSERT INTO child VALUES (1, 1), (2, 9), (3, NULL)`)
		child := h.Table("child")
		tx := h.Begin(engine.Read)
		reference := schema.Reference{Table: "account", Columns: []int{1}, To: []string{"id"}}
		for id, want := range map[int]bool{1: false, 2: true, 3: false} {
			lacks, err := engine.LacksParent(tx, child, Values(id), reference)
			h.Must(err)
			h.Equal("lacks its parent", []any{id, lacks}, []any{id, want})
		}
		referrer := engine.Referrer{Table: "child", Columns: []string{"account"}, To: []string{"id"}}
		var found []bool
		for _, values := range [][]any{Values(1), Values(8), Values(9), nil} {
			orphans, err := engine.HasOrphans(tx, referrer, "account", values)
			h.Must(err)
			found = append(found, orphans)
		}
		h.Equal("orphans", found, []bool{false, false, true, true})
	}},
}
