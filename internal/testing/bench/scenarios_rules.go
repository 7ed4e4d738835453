package main

import (
	"fmt"
	"strings"
)

// accountsWith is accounts, with further keys in the rules of the two tables, and
// more rules after those.
func (f *fleet) accountsWith(count int, account, note, more string, nodes ...string) {
	addKeys := strings.NewReplacer("territory}}", "territory}, "+account+"}", "account}}", "account}, "+note+"}")
	rules := addKeys.Replace(accountsRules)
	f.create(accountsScripts(count), rules+more, nodes...)
}

// merged has two nodes change every account, and the hub every other one.
func merged(f *fleet, t *trial, count int) {
	f.accountsWith(count, "merge: {rating: add, code: priority}", "", "", "ana", "ben")
	f.command(nil, "node", "set", "ben", "priority=2")
	f.hub.write("UPDATE account SET code = 'H' || id WHERE id % 2 = 0")
	for _, name := range []string{"ana", "ben"} {
		f.node(name).transact(count, func(i int) []statement {
			const update = "UPDATE account SET rating = rating + 1, code = ? WHERE id = ?"
			return []statement{{update, []any{fmt.Sprint(name, i), i}}}
		})
	}
	t.sync("ben")
	t.round(2*count, "account")
	const wonByBen = "SELECT count(*) FROM account WHERE rating = 2 AND code = 'ben' || id"
	f.expect("ben's codes", f.hub.number(wonByBen), (count+1)/2)
}

// counter changes one row in every transaction.
func counter(f *fleet, t *trial, count int) {
	f.accountsWith(1, "merge: {rating: add}", "", "", "ana", "ben")
	f.hub.write("UPDATE account SET rating = 1")
	f.node("ana").transact(count, func(i int) []statement { return []statement{rate(1, i)} })
	t.round(count, "account")
	f.expect("the total", f.hub.number("SELECT rating FROM account"), count+1)
}

func checked(f *fleet, t *trial, count int) {
	f.accountsWith(100, "", `check: "(SELECT rating FROM account WHERE id = note.account) >= 0"`, "", "ana", "ben")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), i%100+1, "Called")}
	})
	t.round(count, "note")
}

// replaced has the hub close the accounts that a node deletes, and keep their notes.
func replaced(f *fleet, t *trial, count int) {
	const instead = `instead: {delete: "UPDATE account SET rating = -1 WHERE id = :old.id"}`
	f.accountsWith(count, instead, "", "", "ana", "ben")
	f.node("ana").transact(count, deleteAccount)
	t.round(count, "account", "note")
	f.expect("closed accounts", f.hub.number("SELECT count(*) FROM account WHERE rating = -1"), count)
}

// renumbered has two nodes choose the same keys.
func renumbered(f *fleet, t *trial, count int) {
	f.accountsWith(1, "ids: {renumber: true}", "ids: {renumber: true}", "", "ana", "ben")
	for _, name := range []string{"ana", "ben"} {
		f.node(name).transact(count/2, func(i int) []statement {
			return []statement{
				insert("account", 1+i, 1, fmt.Sprint(name, i), 0),
				insert("note", 3+i, 1+i, name),
				rate(1+i, 1),
			}
		})
	}
	t.sync("ben")
	t.round(count/2*2, "account", "note")
	const matched = "SELECT count(*) FROM note JOIN account a ON a.id = account AND substr(code, 1, 3) = body"
	f.expect("notes with their accounts", f.hub.number(matched), count/2*2)
}

// handedOver has a node give away each account by request, and then write a last note on it.
func handedOver(f *fleet, t *trial, count int) {
	f.accountsWith(count, "", "", `requests:
  hand_over: {args: [id], holds: {id: account}, sql: "UPDATE account SET territory = 2 WHERE id = :id"}`, "ana", "cho")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{
			{"INSERT INTO satchel_requests (name, args) VALUES ('hand_over', json_object('id', ?))", []any{i}},
			insert("note", newKey(i), i, "Farewell"),
		}
	})
	t.sync("ana")
	f.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana", "cho")
	f.expect("results", f.node("ana").number("SELECT count(*) FROM satchel_requests WHERE state = 'done'"), count)
	f.expectAll("cho", "account", "note")
}

func requestsToNode(f *fleet, t *trial, count int) {
	f.accountsWith(count, "", "", `requests:
  rate: {at: node, args: [id], sql: "UPDATE account SET rating = 5 WHERE id = :id"}`, "ana")
	f.hub.write(fill("satchel_requests (node, name, args)", count, `'ana', 'rate', '{"id": ' || i || '}'`))
	t.cycle()
	t.sync("ana", "ana")
	t.cycle()
	f.expect("results", f.hub.number("SELECT count(*) FROM satchel_requests WHERE state = 'done'"), count)
	f.expect("ratings", f.hub.number("SELECT count(*) FROM account WHERE rating = 5"), count)
}

// referenced has a node make shops with their addresses, and the hub give them to another.
func referenced(f *fleet, t *trial, count int) {
	f.create([]string{`CREATE TABLE address (id INTEGER PRIMARY KEY, street TEXT);
		CREATE TABLE shop (id INTEGER PRIMARY KEY, owner TEXT, address INTEGER REFERENCES address (id));
		CREATE INDEX shop_owner ON shop (owner); CREATE INDEX shop_address ON shop (address)`}, `
tables:
  shop: {send: {param: name, by: owner}}
  address: {send: {referenced_by: shop}}`, "ana", "ben")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("address", i, fmt.Sprint(i, " Mill Lane")), insert("shop", i, "ana", i)}
	})
	t.sync("ana")
	t.cycle()
	t.sync("ana")
	f.hub.write("UPDATE shop SET owner = 'ben'")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{{"UPDATE address SET street = 'Moved' WHERE id = ?", []any{i}}}
	})
	t.sync("ana")
	f.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana", "ben")
	f.expectAll("ben", "shop", "address")
}

// queryTable sends totals and a computed column, and changes a tenth of what they come from.
func queryTable(f *fleet, t *trial, count int) {
	f.accountsWith(count, "", "compute: {size: length(body)}", `  totals:
    query: SELECT account, count(*) AS notes FROM note GROUP BY account
    key: [account]
    send: {follow: account, by: account}`, "ana")
	f.node("ana").transact(count/10+1, func(i int) []statement {
		return []statement{{"INSERT INTO note (id, account, body) VALUES (?, ?, 'Called')", []any{newKey(i), i}}}
	})
	t.sync("ana")
	t.cycle()
	t.sync("ana")
	f.expectRows("ana", "totals", "SELECT account, count(*) FROM note GROUP BY account")
	f.expectRows("ana", "note", "SELECT *, length(body) FROM note")
}

// manyTables installs rules for tables that each refer to an earlier one, and writes to all.
func manyTables(f *fleet, t *trial, count int) {
	scripts := []string{"CREATE TABLE t0 (id INTEGER PRIMARY KEY); INSERT INTO t0 VALUES (1)"}
	rules := "tables:\n  t0: {send: all}\n"
	for i := 1; i <= count; i++ {
		scripts = append(scripts, fmt.Sprintf(`CREATE TABLE t%[1]d (id INTEGER PRIMARY KEY,
				parent INTEGER REFERENCES t%[2]d (id), title TEXT UNIQUE);
			CREATE INDEX t%[1]d_parent ON t%[1]d (parent)`, i, i/4))
		rules += fmt.Sprintf("  t%d: {send: {follow: t%d}}\n", i, i/4)
	}
	f.configure(scripts, rules)
	t.setup()
	t.addNodes([]string{"ana", "ben"})
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert(fmt.Sprint("t", i), 1, 1, "First")}
	})
	t.round(count, "t1", fmt.Sprint("t", count))
}
