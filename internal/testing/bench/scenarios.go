package main

import (
	"fmt"
	"strings"
)

// Most scenarios play on accounts with notes. Territory 1 is held by ana and ben,
// and territory 2 by cho.
const accountsSchema = `
CREATE TABLE holder (person TEXT NOT NULL, territory INTEGER NOT NULL, PRIMARY KEY (person, territory));
CREATE TABLE account (id INTEGER PRIMARY KEY, territory INTEGER NOT NULL, code TEXT NOT NULL UNIQUE, rating INTEGER NOT NULL);
CREATE TABLE note (id INTEGER PRIMARY KEY, account INTEGER NOT NULL REFERENCES account (id) ON DELETE CASCADE, body TEXT);
CREATE INDEX account_territory ON account (territory);
CREATE INDEX note_account ON note (account);
INSERT INTO holder VALUES ('ana', 1), ('ben', 1), ('cho', 2)`

const accountsRules = `
lists:
  territories: SELECT person, territory FROM holder
tables:
  account: {send: {list: territories, by: territory}}
  note: {send: {follow: account}}
`

// accountsScripts make that many in territory 1, each with three notes.
func accountsScripts(count int) []string {
	return []string{accountsSchema, fill("account", count, "i, 1, 'A' || i, 0"),
		fill("note", 3*count, "i, (i + 2) / 3, 'Spoke about order ' || (i % 9973 * 7919)")}
}

func (f *fleet) accounts(count int, nodes ...string) {
	f.found(accountsScripts(count), accountsRules, nodes...)
}

// newKey is a key that no scenario's hub starts with.
func newKey(i int) int { return 1_000_000_000 + i }

func rate(account, rating int) statement {
	return statement{"UPDATE account SET rating = ? WHERE id = ?", []any{rating, account}}
}

// round carries ana's work to the hub, and the outcome to her and to ben.
func (t *trial) round(transactions int, tables ...string) {
	t.sync("ana")
	done := t.cycle()
	t.sync("ana", "ben")
	t.expect("transactions", done.Transactions, transactions)
	t.expect("rejects", done.Rejects, 0)
	t.expectAll("ana", tables...)
	t.expectAll("ben", tables...)
}

func textKeys(t *trial, rows int) {
	t.found([]string{`CREATE TABLE site (code TEXT PRIMARY KEY, region TEXT NOT NULL);
		CREATE TABLE reading (id ` + t.engine.uuid + ` PRIMARY KEY, site TEXT NOT NULL REFERENCES site (code), level DOUBLE PRECISION);
		CREATE INDEX site_region ON site (region);
		CREATE INDEX reading_site ON reading (site)`}, `
lists:
  regions: SELECT name, 'north' FROM satchel_nodes
tables:
  site: {send: {list: regions, by: region}}
  reading: {send: {follow: site}}`, "ana", "ben")
	d, sites := newDice(t.seed, 0), max(1, rows/5)
	t.node("ana").transact(sites, func(i int) []statement {
		code := fmt.Sprint(d.words(1, 2), "/", i)
		changes := []statement{insert("site", code, "north")}
		for range 4 {
			changes = append(changes, insert("reading", d.uuid(), code, d.Float64()))
		}
		return changes
	})
	t.round(sites, "site", "reading")
}

func manyColumns(t *trial, rows int) {
	columns := []string{"id INTEGER PRIMARY KEY"}
	for c := 1; c < 100; c++ {
		columns = append(columns, fmt.Sprintf("c%d %s", c, []string{"INTEGER", "TEXT", "DOUBLE PRECISION"}[c%3]))
	}
	t.found([]string{"CREATE TABLE survey (" + strings.Join(columns, ", ") + ")"}, "tables: {survey: {send: all}}", "ana", "ben")
	d := newDice(t.seed, 0)
	t.node("ana").transact(rows, func(i int) []statement {
		values := []any{i}
		for range 33 {
			values = append(values, d.words(1, 2), d.Float64(), d.IntN(1000))
		}
		return []statement{insert("survey", values...)}
	})
	t.round(rows, "survey")
	t.node("ana").transact(rows, func(i int) []statement {
		return []statement{{fmt.Sprintf("UPDATE survey SET c%d = -1 WHERE id = ?", 3*d.between(1, 33)), []any{i}}}
	})
	t.round(rows, "survey")
}

func oneTransaction(t *trial, rows int) {
	t.accounts(100, "ana", "ben")
	t.node("ana").write(fill("note", rows, fmt.Sprintf("%d + i, i %% 100 + 1, 'Imported line ' || i", newKey(0))))
	t.round(1, "note")
}

func manyTransactions(t *trial, count int) {
	t.accounts(100, "ana", "ben")
	d := newDice(t.seed, 0)
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), d.between(1, 100), d.words(2, 6))}
	})
	t.round(count, "note")
}

// deletes removes half the accounts in one transaction and half singly, while the
// hub edits as many others: each delete must be checked against those edits.
func deletes(t *trial, count int) {
	t.accounts(2*count, "ana", "ben")
	t.hub.write(fmt.Sprint("UPDATE account SET rating = 1 WHERE id > ", count))
	t.command(nil, "hub", "cycle")
	t.hub.write(fmt.Sprint("UPDATE note SET body = 'Checked' WHERE id % 3 = 0 AND account > ", count))
	singly := count / 2
	t.node("ana").write(fmt.Sprintf("DELETE FROM account WHERE id > %d AND id <= %d", singly, count))
	t.node("ana").transact(singly, func(i int) []statement { return []statement{{"DELETE FROM account WHERE id = ?", []any{i}}} })
	t.round(singly+1, "account", "note")
	t.expect("accounts left", t.hub.number("SELECT count(*) FROM account"), count)
}

// cascades deletes accounts singly with foreign keys off, so that the hub must
// look at their notes. It has edited a note of one account in a hundred.
func cascades(t *trial, count int) {
	t.accounts(count, "ana")
	t.hub.write("UPDATE note SET body = 'Checked' WHERE id % 300 = 1")
	t.node("ana").unchecked().transact(count, func(i int) []statement { return []statement{{"DELETE FROM account WHERE id = ?", []any{i}}} })
	t.sync("ana")
	t.expect("rejects", t.cycle().Rejects, (count+99)/100)
	t.sync("ana")
	t.expect("accounts left", t.hub.number("SELECT count(*) FROM account"), (count+99)/100)
	t.expectAll("ana", "account", "note")
}

// pending has a cycle arrive under work that has no verdict, which is taken back and redone.
func pending(t *trial, count int) {
	t.accounts(100, "ana")
	t.hub.write("UPDATE account SET code = 'B' || id")
	t.command(nil, "hub", "cycle")
	t.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), i%100+1, "Called"), rate(i%100+1, i)}
	})
	t.sync("ana")
	t.expect("new codes", t.node("ana").number("SELECT count(*) FROM account WHERE code = 'B' || id"), 100)
	t.expect("pending notes", t.node("ana").number("SELECT count(*) FROM note WHERE body = 'Called'"), count)
}

// unfit has the hub delete the rows of every other pending transaction.
func unfit(t *trial, count int) {
	t.accounts(count, "ana")
	t.hub.write("DELETE FROM account WHERE id % 2 = 0")
	t.command(nil, "hub", "cycle")
	t.node("ana").transact(count, func(i int) []statement { return []statement{insert("note", newKey(i), i, "Called"), rate(i, 1)} })
	t.sync("ana")
	t.expect("pending notes", t.node("ana").number("SELECT count(*) FROM note WHERE body = 'Called'"), (count+1)/2)
}

// backlog has a node send a file at a time, and the hub apply them all at once.
func backlog(t *trial, files int) {
	t.accounts(100, "ana", "ben")
	for i := 1; i <= files; i++ {
		t.node("ana").write(script(insert("note", newKey(i), i%100+1, "Called")))
		t.command(nil, "sync", "ana.db", "--only", "precomms")
	}
	t.round(files, "note")
}

func territory(t *trial, count int) {
	t.accounts(count, "ana", "cho")
	t.hub.write("UPDATE holder SET person = 'cho' WHERE person = 'ana'")
	t.cycle()
	t.sync("ana", "cho")
	t.expectAll("cho", "account", "note")
	t.expect("notes left behind", t.node("ana").number("SELECT count(*) FROM note"), 0)
}

// deepFollow has ana edit the leaves of trees whose roots the hub has just given to ben.
func deepFollow(t *trial, rows int) {
	const depth = 5
	count := max(1, rows/(2<<depth-1))
	scripts := []string{"CREATE TABLE level0 (id INTEGER PRIMARY KEY, owner TEXT); CREATE INDEX level0_owner ON level0 (owner)", fill("level0", count, "i, 'ana'")}
	rules := "tables:\n  level0: {send: {param: name, by: owner}}\n"
	for level := 1; level <= depth; level++ {
		count *= 2
		scripts = append(scripts, fmt.Sprintf(`CREATE TABLE level%[1]d (id INTEGER PRIMARY KEY, parent INTEGER NOT NULL REFERENCES level%[2]d (id), mark INTEGER);
			CREATE INDEX level%[1]d_parent ON level%[1]d (parent)`, level, level-1), fill(fmt.Sprint("level", level), count, "i, (i + 1) / 2, 0"))
		rules += fmt.Sprintf("  level%d: {send: {follow: level%d}}\n", level, level-1)
	}
	t.found(scripts, rules, "ana", "ben")
	t.node("ana").transact(count/4, func(i int) []statement { return []statement{{"UPDATE level5 SET mark = 1 WHERE id = ?", []any{4 * i}}} })
	t.hub.write("UPDATE level0 SET owner = 'ben'")
	t.cycle()
	t.sync("ana")
	t.cycle()
	t.sync("ana", "ben")
	t.expectAll("ben", "level0", "level3", "level5")
	t.expect("edited leaves", t.node("ben").number("SELECT sum(mark) FROM level5"), count/4)
	t.expect("leaves left behind", t.node("ana").number("SELECT count(*) FROM level5"), 0)
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	return names
}

// longList pairs ten nodes with territories, of which few have an account.
func longList(t *trial, pairs int) {
	t.found([]string{accountsSchema, fill("account", 1000, "i, 10 * i, 'A' || i, 0")}, accountsRules, numbered(10)...)
	t.hub.write(fill("holder", pairs, "'n' || (i % 10), (i + 9) / 2"))
	t.cycle()
	t.hub.write("INSERT INTO holder VALUES ('n0', 20) ON CONFLICT DO NOTHING; INSERT INTO holder VALUES ('n0', 30) ON CONFLICT DO NOTHING")
	t.cycle()
	t.sync("n0")
	t.expectRows("n0", "account", "SELECT * FROM account WHERE territory IN (SELECT territory FROM holder WHERE person = 'n0')")
}

const catalogueSchema = "CREATE TABLE product (id INTEGER PRIMARY KEY, title TEXT NOT NULL, price INTEGER NOT NULL)"

const catalogueRules = "tables: {product: {send: all, accept: none}}"

func catalogue(t *trial, products int) {
	t.found([]string{catalogueSchema, fill("product", products, "i, 'Product ' || i, 100 + i % 977")}, catalogueRules, numbered(max(1, products/200))...)
	t.hub.write("UPDATE product SET price = price * 11 / 10")
	t.expect("files", t.cycle().FilesDown, max(1, products/200))
	t.sync("n0")
	t.expectAll("n0", "product")
}

func addNodes(t *trial, count int) {
	t.found([]string{catalogueSchema, fill("product", 100, "i, 'Product ' || i, 100")}, catalogueRules)
	names := numbered(count)
	t.addNodes(names)
	t.expectAll(names[count-1], "product")
	t.hub.write("UPDATE product SET price = 110 WHERE id = 1")
	t.expect("files", t.cycle().FilesDown, count)
	t.expect("nodes", len(t.status().Nodes), count)
}
