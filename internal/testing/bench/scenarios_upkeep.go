package main

import (
	"fmt"
	"os"
)

// garble changes one note in a hundred behind Satchel's back, and counts them.
func (f *fleet) garble(node string) int {
	var drop, restore string
	f.node(node).scan(`SELECT group_concat('DROP TRIGGER "' || name || '"', ';'), group_concat(sql, ';')
		FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'note'`, &drop, &restore)
	// A new schema version would tell the node that its capture had lapsed.
	hide := fmt.Sprintf("PRAGMA schema_version = %d", f.node(node).number("PRAGMA schema_version"))
	f.node(node).write(drop, "UPDATE note SET body = 'Garbled' WHERE id % 100 = 1", restore, hide)
	return f.node(node).number("SELECT count(*) FROM note WHERE body = 'Garbled'")
}

func verify(t *trial, rows int) {
	t.accounts(max(1, rows/4), "ana")
	garbled := t.garble("ana")
	t.repair("ana")
	found := -1
	for round := 0; round < 8 && found < 0 && t.err == nil; round++ {
		t.cycle()
		for _, node := range t.status().Nodes {
			if node.Verify != nil && !node.Verify.Finished.IsZero() {
				found = node.Verify.Differences
			}
		}
		t.sync("ana")
	}
	t.expect("differences", found, garbled)
	t.expectAll("ana", "account", "note")
}

func migrate(t *trial, rows int) {
	t.accounts(max(1, rows/4), "ana")
	t.migrate(`ALTER TABLE note ADD COLUMN length INTEGER; UPDATE note SET length = length(body);
		ALTER TABLE account RENAME COLUMN rating TO grade`)
	t.cycle()
	t.sync("ana")
	t.expectAll("ana", "account", "note")
}

func refresh(t *trial, rows int) {
	t.accounts(max(1, rows/4), "ana")
	t.garble("ana")
	t.refresh("ana")
	t.cycle()
	t.sync("ana")
	t.expectAll("ana", "account", "note")
}

func idleSyncs(t *trial, rows int) {
	t.accounts(max(1, rows/4), "ana")
	t.fleet.sync("ana")
	for range 10 {
		t.sync("ana")
	}
	t.expectAll("ana", "account")
}

// absent has a node come back, with work, after that many cycles.
func absent(t *trial, cycles int) {
	t.accounts(cycles, "ana")
	t.node("ana").write("DELETE FROM note WHERE id % 3 = 0")
	for i := 1; i <= cycles; i++ {
		t.hub.write(script(rate(i, 1)))
		t.command(nil, "hub", "cycle")
	}
	t.sync("ana")
	t.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana")
	t.expectAll("ana", "account", "note")
}

// restored has a node come back from a backup, whose work the hub has, and write more.
func restored(t *trial, count int) {
	t.accounts(100, "ana")
	write := func(first int) {
		t.node("ana").transact(count, func(i int) []statement { return []statement{insert("note", newKey(first+i), i%100+1, "Called")} })
	}
	write(0)
	backup, err := os.ReadFile(t.path("ana.db"))
	t.fail(err)
	t.fleet.sync("ana")
	t.command(nil, "hub", "cycle")
	t.fleet.sync("ana")
	t.save("ana.db", string(backup))
	write(count)
	for range 3 {
		t.sync("ana")
		t.expect("rejects", t.cycle().Rejects, 0)
	}
	t.sync("ana")
	t.expect("notes", t.hub.number("SELECT count(*) FROM note WHERE body = 'Called'"), 2*count)
	t.expectAll("ana", "note")
}
