package main

import (
	"fmt"
	"strings"
)

// accountsWith is accounts, with further keys in the rules of the two tables, and
// more rules after those.
func (f *fleet) accountsWith(count int, account, note, more string, nodes ...string) {
	rules := strings.NewReplacer("territory}}", "territory}, "+account+"}", "account}}", "account}, "+note+"}").Replace(accountsRules)
	f.found(accountsScripts(count), rules+more, nodes...)
}

// merged has two nodes change every account, and the hub every other one.
func merged(t *trial, count int) {
	t.accountsWith(count, "merge: {rating: add, code: priority}", "", "", "ana", "ben")
	t.command(nil, "node", "set", "ben", "priority=2")
	t.hub.write("UPDATE account SET code = 'H' || id WHERE id % 2 = 0")
	for _, name := range []string{"ana", "ben"} {
		t.node(name).transact(count, func(i int) []statement {
			return []statement{{"UPDATE account SET rating = rating + 1, code = ? WHERE id = ?", []any{fmt.Sprint(name, i), i}}}
		})
	}
	t.sync("ben")
	t.round(2*count, "account")
	t.expect("ben's codes", t.hub.number("SELECT count(*) FROM account WHERE rating = 2 AND code = 'ben' || id"), (count+1)/2)
}

// counter changes one row in every transaction.
func counter(t *trial, count int) {
	t.accountsWith(1, "merge: {rating: add}", "", "", "ana", "ben")
	t.hub.write("UPDATE account SET rating = 1")
	t.node("ana").transact(count, func(i int) []statement { return []statement{rate(1, i)} })
	t.round(count, "account")
	t.expect("the total", t.hub.number("SELECT rating FROM account"), count+1)
}

func checked(t *trial, count int) {
	t.accountsWith(100, "", `check: "(SELECT rating FROM account WHERE id = note.account) >= 0"`, "", "ana", "ben")
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert("note", newKey(i), i%100+1, "Called")} })
	t.round(count, "note")
}

// replaced has the hub close the accounts that a node deletes, and keep their notes.
func replaced(t *trial, count int) {
	t.accountsWith(count, `instead: {delete: "UPDATE account SET rating = -1 WHERE id = :old.id"}`, "", "", "ana", "ben")
	t.node("ana").transact(count, func(i int) []statement { return []statement{{"DELETE FROM account WHERE id = ?", []any{i}}} })
	t.round(count, "account", "note")
	t.expect("closed accounts", t.hub.number("SELECT count(*) FROM account WHERE rating = -1"), count)
}

// renumbered has two nodes choose the same keys.
func renumbered(t *trial, count int) {
	t.accountsWith(1, "ids: {renumber: true}", "ids: {renumber: true}", "", "ana", "ben")
	for _, name := range []string{"ana", "ben"} {
		t.node(name).transact(count/2, func(i int) []statement {
			return []statement{insert("account", 1+i, 1, fmt.Sprint(name, i), 0), insert("note", 3+i, 1+i, name), rate(1+i, 1)}
		})
	}
	t.sync("ben")
	t.round(count/2*2, "account", "note")
	t.expect("notes with their accounts", t.hub.number("SELECT count(*) FROM note JOIN account a ON a.id = account AND substr(code, 1, 3) = body"), count/2*2)
}

// handedOver has a node give away each account by request, and then write a last note on it.
func handedOver(t *trial, count int) {
	t.accountsWith(count, "", "", `requests:
  hand_over: {args: [id], holds: {id: account}, sql: "UPDATE account SET territory = 2 WHERE id = :id"}`, "ana", "cho")
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{
			{"INSERT INTO satchel_requests (name, args) VALUES ('hand_over', json_object('id', ?))", []any{i}},
			insert("note", newKey(i), i, "Farewell"),
		}
	})
	t.sync("ana")
	t.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana", "cho")
	t.expect("results", t.node("ana").number("SELECT count(*) FROM satchel_requests WHERE state = 'done'"), count)
	t.expectAll("cho", "account", "note")
}

func askedOfNode(t *trial, count int) {
	t.accountsWith(count, "", "", `requests:
  rate: {at: node, args: [id], sql: "UPDATE account SET rating = 5 WHERE id = :id"}`, "ana")
	t.hub.write(fill("satchel_requests (node, name, args)", count, `'ana', 'rate', '{"id": ' || i || '}'`))
	t.cycle()
	t.sync("ana", "ana")
	t.cycle()
	t.expect("results", t.hub.number("SELECT count(*) FROM satchel_requests WHERE state = 'done'"), count)
	t.expect("ratings", t.hub.number("SELECT count(*) FROM account WHERE rating = 5"), count)
}

// referenced has a node make shops with their addresses, and the hub give them to another.
func referenced(t *trial, count int) {
	t.found([]string{`CREATE TABLE address (id INTEGER PRIMARY KEY, street TEXT);
		CREATE TABLE shop (id INTEGER PRIMARY KEY, owner TEXT, address INTEGER REFERENCES address (id));
		CREATE INDEX shop_owner ON shop (owner); CREATE INDEX shop_address ON shop (address)`}, `
tables:
  shop: {send: {param: name, by: owner}}
  address: {send: {referenced_by: shop}}`, "ana", "ben")
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("address", i, fmt.Sprint(i, " Mill Lane")), insert("shop", i, "ana", i)}
	})
	t.sync("ana")
	t.cycle()
	t.sync("ana")
	t.hub.write("UPDATE shop SET owner = 'ben'")
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{{"UPDATE address SET street = 'Moved' WHERE id = ?", []any{i}}}
	})
	t.sync("ana")
	t.expect("rejects", t.cycle().Rejects, 0)
	t.sync("ana", "ben")
	t.expectAll("ben", "shop", "address")
}

// shaped sends totals and a computed column, and changes a tenth of what they come from.
func shaped(t *trial, count int) {
	t.accountsWith(count, "", "compute: {size: length(body)}", `  totals:
    query: SELECT account, count(*) AS notes FROM note GROUP BY account
    key: [account]
    send: {follow: account, by: account}`, "ana")
	t.node("ana").transact(count/10+1, func(i int) []statement {
		return []statement{{"INSERT INTO note (id, account, body) VALUES (?, ?, 'Called')", []any{newKey(i), i}}}
	})
	t.sync("ana")
	t.cycle()
	t.sync("ana")
	t.expectRows("ana", "totals", "SELECT account, count(*) FROM note GROUP BY account")
	t.expectRows("ana", "note", "SELECT *, length(body) FROM note")
}

// manyTables installs rules for tables that each refer to an earlier one, and writes to all.
func manyTables(t *trial, count int) {
	scripts, rules := []string{"CREATE TABLE t0 (id INTEGER PRIMARY KEY); INSERT INTO t0 VALUES (1)"}, "tables:\n  t0: {send: all}\n"
	for i := 1; i <= count; i++ {
		scripts = append(scripts, fmt.Sprintf(`CREATE TABLE t%[1]d (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES t%[2]d (id), title TEXT UNIQUE);
			CREATE INDEX t%[1]d_parent ON t%[1]d (parent)`, i, i/4))
		rules += fmt.Sprintf("  t%d: {send: {follow: t%d}}\n", i, i/4)
	}
	t.configure(scripts, rules)
	t.setup()
	t.addNodes([]string{"ana", "ben"})
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert(fmt.Sprint("t", i), 1, 1, "First")} })
	t.round(count, "t1", fmt.Sprint("t", count))
}
