package main

import (
	"fmt"
	"os"
)

// corruptNotes changes one note in a hundred behind Satchel's back, and counts them.
func (f *fleet) corruptNotes(node string) int {
	var drop, restore string
	f.node(node).scan(`SELECT group_concat('DROP TRIGGER "' || name || '"', ';'), group_concat(sql, ';')
		FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'note'`, &drop, &restore)
	// A new schema version would tell the node that its capture had lapsed.
	hide := fmt.Sprintf("PRAGMA schema_version = %d", f.node(node).number("PRAGMA schema_version"))
	f.node(node).write(drop, "UPDATE note SET body = 'Garbled' WHERE id % 100 = 1", restore, hide)
	return f.node(node).number("SELECT count(*) FROM note WHERE body = 'Garbled'")
}

func verify(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4), "ana")
	garbled := f.corruptNotes("ana")
	t.repair("ana")
	found := -1
	for round := 0; round < 8 && found < 0 && f.err == nil; round++ {
		t.cycle()
		for _, node := range t.status().Nodes {
			if node.Verify != nil && !node.Verify.Finished.IsZero() {
				found = node.Verify.Differences
			}
		}
		t.sync("ana")
	}
	f.expect("differences", found, garbled)
	f.expectAll("ana", "account", "note")
}

func migrate(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4), "ana")
	t.migrate(`ALTER TABLE note ADD COLUMN length INTEGER; UPDATE note SET length = length(body);
		ALTER TABLE account RENAME COLUMN rating TO grade`)
	t.cycle()
	t.sync("ana")
	f.expectAll("ana", "account", "note")
}

func refresh(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4), "ana")
	f.corruptNotes("ana")
	t.refresh("ana")
	t.cycle()
	t.sync("ana")
	f.expectAll("ana", "account", "note")
}

func idleSyncs(f *fleet, t *trial, rows int) {
	f.accounts(max(1, rows/4), "ana")
	f.sync("ana")
	for range 10 {
		t.sync("ana")
	}
	f.expectAll("ana", "account")
}

// absent has a node come back, with work, after that many cycles.
func absent(f *fleet, t *trial, cycles int) {
	f.accounts(cycles, "ana")
	f.node("ana").write("DELETE FROM note WHERE id % 3 = 0")
	for i := 1; i <= cycles; i++ {
		f.hub.write(script(rate(i, 1)))
		f.command(nil, "hub", "cycle")
	}
	t.sync("ana")
	f.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana")
	f.expectAll("ana", "account", "note")
}

// restored has a node come back from a backup, whose work the hub has, and write more.
func restored(f *fleet, t *trial, count int) {
	f.accounts(100, "ana")
	write := func(first int) {
		f.node("ana").transact(count, func(i int) []statement {
			return []statement{insert("note", newKey(first+i), i%100+1, "Called")}
		})
	}
	write(0)
	backup, err := os.ReadFile(f.path("ana.db"))
	f.fail(err)
	f.sync("ana")
	f.command(nil, "hub", "cycle")
	f.sync("ana")
	f.save("ana.db", string(backup))
	write(count)
	for range 3 {
		t.sync("ana")
		f.expect("rejects", t.cycle().Rejects, 0)
	}
	t.sync("ana")
	f.expect("notes", f.hub.number("SELECT count(*) FROM note WHERE body = 'Called'"), 2*count)
	f.expectAll("ana", "note")
}
