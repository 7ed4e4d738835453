package main

import (
	"fmt"
	"strings"

	"github.com/satchel/satchel/rejects"
)

func halfRefused(f *fleet, t *trial, count int) { refused(f, t, count, 2) }

func fewRefused(f *fleet, t *trial, count int) { refused(f, t, count, min(count, 2500)) }

// refused has one new account in every so many take a code that one outside ana's subset has.
func refused(f *fleet, t *trial, count, every int) {
	taken := fill("account", count/every, fmt.Sprintf("i, 2, 'A' || (%d * i), 0", every))
	f.create([]string{accountsSchema, taken}, accountsRules, "ana")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("account", newKey(i), 1, fmt.Sprint("A", i), 0)}
	})
	t.expectRejects(count / every)
}

// fewOrphans has one new note in every 2,500 belong to an account that the hub has
// deleted, under a foreign key that is checked only at the commit.
func fewOrphans(f *fleet, t *trial, count int) {
	every := min(count, 2500)
	schema := strings.Replace(accountsSchema, "ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED", 1)
	f.create([]string{schema, fill("account", count, "i, 1, 'A' || i, 0")}, accountsRules, "ana")
	f.hub.write(fmt.Sprintf("DELETE FROM account WHERE id %% %d = 0", every))
	f.node("ana").transact(count, noteOnAccount)
	t.expectRejects(count / every)
}

// largeRefused has a large transaction, which fails at its end, before each fifth of many small ones.
func largeRefused(f *fleet, t *trial, count int) {
	const large, rows = 5, 3000
	f.create([]string{accountsSchema, fill("account", large, "i, 2, 'L' || i, 0")}, accountsRules, "ana")
	every := max(count/large, 1)
	f.node("ana").transact(large*every, func(i int) (changes []statement) {
		if (i-1)%every > 0 {
			return []statement{insert("account", newKey(i), 1, fmt.Sprint("A", i), 0)}
		}
		for row := range rows {
			key := newKey(large*every + i*rows + row)
			changes = append(changes, insert("account", key, 1, fmt.Sprint("B", i, "/", row), 0))
		}
		return append(changes, insert("account", newKey(i), 1, fmt.Sprint("L", (i-1)/every+1), 0))
	})
	t.expectRejects(large)
}

// halfDenied has every other new account stand in another's territory, while the hub's log is long.
func halfDenied(f *fleet, t *trial, count int) {
	f.accounts(count, "ana")
	f.hub.write("UPDATE account SET rating = 1")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{
			insert("account", newKey(i), 2-i%2, fmt.Sprint("B", i), 0),
			insert("note", newKey(i), newKey(i), "Opened"),
		}
	})
	t.expectRejects(count / 2)
}

// expectRejects carries ana's work to the hub and back, and expects count rejects at both.
func (t *trial) expectRejects(count int) {
	t.sync("ana")
	t.fleet.expect("rejects", t.cycle().Rejects, count)
	t.sync("ana")
	t.fleet.expectRows("ana", "account", "SELECT * FROM account WHERE territory = 1")
	t.fleet.expect("rejects at the node", t.fleet.node("ana").number("SELECT count(*) FROM satchel_rejects"), count)
}

// manyDenyingNodes has each of many nodes add accounts, and then a note on one that it does not hold.
func manyDenyingNodes(f *fleet, t *trial, count int) {
	const accounts = 500
	names := numbered(count)
	holders := fill("holder", count, "'n' || (i - 1), 10 + i")
	f.create([]string{accountsSchema, holders, fill("account", 1, "i, 2, 'A', 0")}, accountsRules, names...)
	for i, name := range names {
		first := newKey(i * (accounts + 1))
		f.node(name).write(fill("account", accounts, fmt.Sprintf("%d + i, %d, '%s/' || i, 0", first, 11+i, name)))
		f.node(name).unchecked().transact(1, func(int) []statement {
			return []statement{insert("note", first, 1, "Not mine")}
		})
		f.sync(name)
	}
	f.expect("rejects", t.cycle().Rejects, count)
	f.expect("accounts", f.hub.number("SELECT count(*) FROM account"), 1+count*accounts)
}

// openRejects makes conflicts, has further work pass them, and retries them all.
func openRejects(f *fleet, t *trial, count int) {
	f.accounts(count, "ana")
	f.hub.write("UPDATE account SET rating = 1")
	f.node("ana").transact(count, func(i int) []statement { return []statement{rate(i, 2)} })
	t.sync("ana")
	t.cycle()
	f.node("ana").transact(count/10+1, noteOnAccount)
	t.sync("ana")
	f.expect("further rejects", t.cycle().Rejects, 0)
	f.expect("open rejects", len(t.rejects()), count)
	t.retry(rejects.Conflict)
	t.cycle()
	t.sync("ana")
	f.expect("settled accounts", f.node("ana").number("SELECT count(*) FROM account WHERE rating = 2"), count)
	f.expectAll("ana", "account", "note")
}

// halfDangling has every other new note belong to an account that the hub has deleted.
func halfDangling(f *fleet, t *trial, count int) {
	f.create([]string{accountsSchema, fill("account", count, "i, 1, 'A' || i, 0")}, accountsRules, "ana")
	f.hub.write("DELETE FROM account WHERE id % 2 = 0")
	f.node("ana").transact(count, noteOnAccount)
	t.expectRejects(count / 2)
}

// held has each transaction build on the one before, and the first fail.
func held(f *fleet, t *trial, count int) {
	f.accounts(1, "ana")
	f.hub.write("UPDATE account SET rating = -1")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{rate(1, i), insert("note", newKey(i), 1, "Called")}
	})
	t.expectRejects(count)
	t.retry(rejects.Conflict)
	t.cycle()
	t.sync("ana")
	f.expect("the rating", f.node("ana").number("SELECT rating FROM account"), count)
	f.expectAll("ana", "note")
}

// setAside has a node's own index refuse a cycle, and further cycles touch its rows.
func setAside(f *fleet, t *trial, count int) {
	f.accounts(count, "ana")
	f.node("ana").write("CREATE UNIQUE INDEX one_best ON account (rating) WHERE rating = 9")
	f.hub.write("UPDATE account SET rating = 9")
	t.cycle()
	t.sync("ana")
	f.hub.write("UPDATE note SET body = 'Checked'")
	t.cycle()
	t.sync("ana")
	t.cycle()
	f.expect("accounts that the node took", f.node("ana").number("SELECT count(*) FROM account WHERE rating = 9"), 0)
	f.node("ana").write("DROP INDEX one_best")
	t.retry(rejects.Constraint)
	t.cycle()
	t.sync("ana")
	f.expectAll("ana", "account", "note")
}
