package main

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/rejects"
)

func halfRefused(t *trial, count int) { refused(t, count, 2) }

func fewRefused(t *trial, count int) { refused(t, count, min(count, 2500)) }

// refused has one new account in every so many take a code that one outside ana's subset has.
func refused(t *trial, count, every int) {
	t.found([]string{accountsSchema, fill("account", count/every, fmt.Sprintf("i, 2, 'A' || (%d * i), 0", every))}, accountsRules, "ana")
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert("account", newKey(i), 1, fmt.Sprint("A", i), 0)} })
	t.rejected(count / every)
}

// fewOrphans has one new note in every 2,500 belong to an account that the hub has
// deleted, under a foreign key that is checked only at the commit.
func fewOrphans(t *trial, count int) {
	every := min(count, 2500)
	schema := strings.Replace(accountsSchema, "ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED", 1)
	t.found([]string{schema, fill("account", count, "i, 1, 'A' || i, 0")}, accountsRules, "ana")
	t.hub.write(fmt.Sprintf("DELETE FROM account WHERE id %% %d = 0", every))
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert("note", newKey(i), i, "Called")} })
	t.rejected(count / every)
}

// largeRefused has a large transaction, which fails at its end, before each fifth of many small ones.
func largeRefused(t *trial, count int) {
	const large, rows = 5, 3000
	t.found([]string{accountsSchema, fill("account", large, "i, 2, 'L' || i, 0")}, accountsRules, "ana")
	every := max(count/large, 1)
	t.node("ana").transact(large*every, func(i int) (changes []statement) {
		if (i-1)%every > 0 {
			return []statement{insert("account", newKey(i), 1, fmt.Sprint("A", i), 0)}
		}
		for row := range rows {
			changes = append(changes, insert("account", newKey(large*every+i*rows+row), 1, fmt.Sprint("B", i, "/", row), 0))
		}
		return append(changes, insert("account", newKey(i), 1, fmt.Sprint("L", (i-1)/every+1), 0))
	})
	t.rejected(large)
}

// halfDenied has every other new account stand in another's territory, while the hub's log is long.
func halfDenied(t *trial, count int) {
	t.accounts(count, "ana")
	t.hub.write("UPDATE account SET rating = 1")
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("account", newKey(i), 2-i%2, fmt.Sprint("B", i), 0), insert("note", newKey(i), newKey(i), "Opened")}
	})
	t.rejected(count / 2)
}

func (t *trial) rejected(count int) {
	t.sync("ana")
	t.expect("rejects", t.cycle().Rejects, count)
	t.sync("ana")
	t.expectRows("ana", "account", "SELECT * FROM account WHERE territory = 1")
	t.expect("rejects at the node", t.node("ana").number("SELECT count(*) FROM satchel_rejects"), count)
}

// crowd has each of many nodes add accounts, and then a note on one that it does not hold.
func crowd(t *trial, count int) {
	const accounts = 500
	names := numbered(count)
	t.found([]string{accountsSchema, fill("holder", count, "'n' || (i - 1), 10 + i"), fill("account", 1, "i, 2, 'A', 0")}, accountsRules, names...)
	for i, name := range names {
		first := newKey(i * (accounts + 1))
		t.node(name).write(fill("account", accounts, fmt.Sprintf("%d + i, %d, '%s/' || i, 0", first, 11+i, name)))
		t.node(name).unchecked().transact(1, func(int) []statement { return []statement{insert("note", first, 1, "Not mine")} })
		t.fleet.sync(name)
	}
	t.expect("rejects", t.cycle().Rejects, count)
	t.expect("accounts", t.hub.number("SELECT count(*) FROM account"), 1+count*accounts)
}

// openRejects makes conflicts, has further work pass them, and settles them all.
func openRejects(t *trial, count int) {
	t.accounts(count, "ana")
	t.hub.write("UPDATE account SET rating = 1")
	t.node("ana").transact(count, func(i int) []statement { return []statement{rate(i, 2)} })
	t.sync("ana")
	t.cycle()
	t.node("ana").transact(count/10+1, func(i int) []statement { return []statement{insert("note", newKey(i), i, "Called")} })
	t.sync("ana")
	t.expect("further rejects", t.cycle().Rejects, 0)
	t.expect("open rejects", len(t.rejects()), count)
	t.retry(rejects.Conflict)
	t.cycle()
	t.sync("ana")
	t.expect("settled accounts", t.node("ana").number("SELECT count(*) FROM account WHERE rating = 2"), count)
	t.expectAll("ana", "account", "note")
}

// halfDangling has every other new note belong to an account that the hub has deleted.
func halfDangling(t *trial, count int) {
	t.found([]string{accountsSchema, fill("account", count, "i, 1, 'A' || i, 0")}, accountsRules, "ana")
	t.hub.write("DELETE FROM account WHERE id % 2 = 0")
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert("note", newKey(i), i, "Called")} })
	t.rejected(count / 2)
}

// held has each transaction build on the one before, and the first fail.
func held(t *trial, count int) {
	t.accounts(1, "ana")
	t.hub.write("UPDATE account SET rating = -1")
	t.node("ana").transact(count, func(i int) []statement { return []statement{rate(1, i), insert("note", newKey(i), 1, "Called")} })
	t.rejected(count)
	t.retry(rejects.Conflict)
	t.cycle()
	t.sync("ana")
	t.expect("the rating", t.node("ana").number("SELECT rating FROM account"), count)
	t.expectAll("ana", "note")
}

// setAside has a node's own index refuse a cycle, and further cycles touch its rows.
func setAside(t *trial, count int) {
	t.accounts(count, "ana")
	t.node("ana").write("CREATE UNIQUE INDEX one_best ON account (rating) WHERE rating = 9")
	t.hub.write("UPDATE account SET rating = 9")
	t.cycle()
	t.sync("ana")
	t.hub.write("UPDATE note SET body = 'Checked'")
	t.cycle()
	t.sync("ana")
	t.cycle()
	t.expect("accounts that the node took", t.node("ana").number("SELECT count(*) FROM account WHERE rating = 9"), 0)
	t.node("ana").write("DROP INDEX one_best")
	t.retry(rejects.Constraint)
	t.cycle()
	t.sync("ana")
	t.expectAll("ana", "account", "note")
}
