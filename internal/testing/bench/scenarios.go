package main

import (
	"fmt"
	"strings"
)

// accountsSchema serves most scenarios: accounts with notes. Territory 1 is held by
// ana and ben, and territory 2 by cho.
const accountsSchema = `
CREATE TABLE holder (person TEXT NOT NULL, territory INTEGER NOT NULL, PRIMARY KEY (person, territory));
CREATE TABLE account (id INTEGER PRIMARY KEY, territory INTEGER NOT NULL, code TEXT NOT NULL UNIQUE,
	rating INTEGER NOT NULL);
CREATE TABLE note (id INTEGER PRIMARY KEY, account INTEGER NOT NULL REFERENCES account (id) ON DELETE CASCADE,
	body TEXT);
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

// accountsScripts returns scripts that make count accounts in territory 1, each with three notes.
func accountsScripts(count int) []string {
	return []string{accountsSchema, fill("account", count, "i, 1, 'A' || i, 0"),
		fill("note", 3*count, "i, (i + 2) / 3, 'Spoke about order ' || (i % 9973 * 7919)")}
}

func (f *fleet) accounts(count int, nodes ...string) {
	f.create(accountsScripts(count), accountsRules, nodes...)
}

// newKey is a key that no scenario's hub starts with.
func newKey(i int) int { return 1_000_000_000 + i }

func rate(account, rating int) statement {
	return statement{"UPDATE account SET rating = ? WHERE id = ?", []any{rating, account}}
}

// deleteAccount returns a transaction that deletes one account.
func deleteAccount(id int) []statement {
	return []statement{{"DELETE FROM account WHERE id = ?", []any{id}}}
}

// noteOnAccount returns a transaction that adds a note to one account.
func noteOnAccount(id int) []statement {
	return []statement{insert("note", newKey(id), id, "Called")}
}

// round carries ana's work to the hub, and the outcome to her and to ben.
func (t *trial) round(transactions int, tables ...string) {
	t.sync("ana")
	done := t.cycle()
	t.sync("ana", "ben")
	t.fleet.expect("transactions", done.Transactions, transactions)
	t.fleet.expect("rejects", done.Rejects, 0)
	t.fleet.expectAll("ana", tables...)
	t.fleet.expectAll("ben", tables...)
}

func textKeys(f *fleet, t *trial, rows int) {
	f.create([]string{`CREATE TABLE site (code TEXT PRIMARY KEY, region TEXT NOT NULL);
		CREATE TABLE reading (id ` + f.engine.uuid + ` PRIMARY KEY,
			site TEXT NOT NULL REFERENCES site (code), level DOUBLE PRECISION);
		CREATE INDEX site_region ON site (region);
		CREATE INDEX reading_site ON reading (site)`}, `
lists:
  regions: SELECT name, 'north' FROM satchel_nodes
tables:
  site: {send: {list: regions, by: region}}
  reading: {send: {follow: site}}`, "ana", "ben")
	d := newDice(f.bench.seed, 0)
	sites := max(1, rows/5)
	f.node("ana").transact(sites, func(i int) []statement {
		code := fmt.Sprint(d.words(1, 2), "/", i)
		changes := []statement{insert("site", code, "north")}
		for range 4 {
			changes = append(changes, insert("reading", d.uuid(), code, d.Float64()))
		}
		return changes
	})
	t.round(sites, "site", "reading")
}

func manyColumns(f *fleet, t *trial, rows int) {
	columns := []string{"id INTEGER PRIMARY KEY"}
	for c := 1; c < 100; c++ {
		columns = append(columns, fmt.Sprintf("c%d %s", c, []string{"INTEGER", "TEXT", "DOUBLE PRECISION"}[c%3]))
	}
	schema := "CREATE TABLE survey (" + strings.Join(columns, ", ") + ")"
	f.create([]string{schema}, "tables: {survey: {send: all}}", "ana", "ben")
	d := newDice(f.bench.seed, 0)
	f.node("ana").transact(rows, func(i int) []statement {
		values := []any{i}
		for range 33 {
			values = append(values, d.words(1, 2), d.Float64(), d.IntN(1000))
		}
		return []statement{insert("survey", values...)}
	})
	t.round(rows, "survey")
	f.node("ana").transact(rows, func(i int) []statement {
		return []statement{{fmt.Sprintf("UPDATE survey SET c%d = -1 WHERE id = ?", 3*d.between(1, 33)), []any{i}}}
	})
	t.round(rows, "survey")
}

func oneTransaction(f *fleet, t *trial, rows int) {
	f.accounts(100, "ana", "ben")
	f.node("ana").write(fill("note", rows, fmt.Sprintf("%d + i, i %% 100 + 1, 'Imported line ' || i", newKey(0))))
	t.round(1, "note")
}

func manyTransactions(f *fleet, t *trial, count int) {
	f.accounts(100, "ana", "ben")
	d := newDice(f.bench.seed, 0)
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), d.between(1, 100), d.words(2, 6))}
	})
	t.round(count, "note")
}

// deletes removes half the accounts in one transaction and half singly, while the
// hub edits as many others: each delete must be checked against those edits.
func deletes(f *fleet, t *trial, count int) {
	f.accounts(2*count, "ana", "ben")
	f.hub.write(fmt.Sprint("UPDATE account SET rating = 1 WHERE id > ", count))
	f.command(nil, "hub", "cycle")
	f.hub.write(fmt.Sprint("UPDATE note SET body = 'Checked' WHERE id % 3 = 0 AND account > ", count))
	singly := count / 2
	f.node("ana").write(fmt.Sprintf("DELETE FROM account WHERE id > %d AND id <= %d", singly, count))
	f.node("ana").transact(singly, deleteAccount)
	t.round(singly+1, "account", "note")
	f.expect("accounts left", f.hub.number("SELECT count(*) FROM account"), count)
}

// cascades deletes accounts singly with foreign keys off, so that the hub must
// look at their notes. It has edited a note of one account in a hundred.
func cascades(f *fleet, t *trial, count int) {
	f.accounts(count, "ana")
	f.hub.write("UPDATE note SET body = 'Checked' WHERE id % 300 = 1")
	f.node("ana").unchecked().transact(count, deleteAccount)
	t.sync("ana")
	f.expect("rejects", t.cycle().Rejects, (count+99)/100)
	t.sync("ana")
	f.expect("accounts left", f.hub.number("SELECT count(*) FROM account"), (count+99)/100)
	f.expectAll("ana", "account", "note")
}

// pending has a cycle arrive under work that has no verdict, which is taken back and redone.
func pending(f *fleet, t *trial, count int) {
	f.accounts(100, "ana")
	f.hub.write("UPDATE account SET code = 'B' || id")
	f.command(nil, "hub", "cycle")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), i%100+1, "Called"), rate(i%100+1, i)}
	})
	t.sync("ana")
	f.expect("new codes", f.node("ana").number("SELECT count(*) FROM account WHERE code = 'B' || id"), 100)
	f.expect("pending notes", f.node("ana").number("SELECT count(*) FROM note WHERE body = 'Called'"), count)
}

// unfit has the hub delete the rows of every other pending transaction.
func unfit(f *fleet, t *trial, count int) {
	f.accounts(count, "ana")
	f.hub.write("DELETE FROM account WHERE id % 2 = 0")
	f.command(nil, "hub", "cycle")
	f.node("ana").transact(count, func(i int) []statement {
		return []statement{insert("note", newKey(i), i, "Called"), rate(i, 1)}
	})
	t.sync("ana")
	f.expect("pending notes", f.node("ana").number("SELECT count(*) FROM note WHERE body = 'Called'"), (count+1)/2)
}

// backlog has a node send a file at a time, and the hub apply them all at once.
func backlog(f *fleet, t *trial, files int) {
	f.accounts(100, "ana", "ben")
	for i := 1; i <= files; i++ {
		f.node("ana").write(script(insert("note", newKey(i), i%100+1, "Called")))
		f.command(nil, "sync", "ana.db", "--only", "precomms")
	}
	t.round(files, "note")
}

func territory(f *fleet, t *trial, count int) {
	f.accounts(count, "ana", "cho")
	f.hub.write("UPDATE holder SET person = 'cho' WHERE person = 'ana'")
	t.cycle()
	t.sync("ana", "cho")
	f.expectAll("cho", "account", "note")
	f.expect("notes left behind", f.node("ana").number("SELECT count(*) FROM note"), 0)
}

// deepFollow has ana edit the leaves of trees whose roots the hub has just given to ben.
func deepFollow(f *fleet, t *trial, rows int) {
	const depth = 5
	count := max(1, rows/(2<<depth-1))
	scripts := []string{
		"CREATE TABLE level0 (id INTEGER PRIMARY KEY, owner TEXT); CREATE INDEX level0_owner ON level0 (owner)",
		fill("level0", count, "i, 'ana'"),
	}
	rules := "tables:\n  level0: {send: {param: name, by: owner}}\n"
	for level := 1; level <= depth; level++ {
		count *= 2
		schema := fmt.Sprintf(`CREATE TABLE level%[1]d (id INTEGER PRIMARY KEY,
				parent INTEGER NOT NULL REFERENCES level%[2]d (id), mark INTEGER);
			CREATE INDEX level%[1]d_parent ON level%[1]d (parent)`, level, level-1)
		scripts = append(scripts, schema, fill(fmt.Sprint("level", level), count, "i, (i + 1) / 2, 0"))
		rules += fmt.Sprintf("  level%d: {send: {follow: level%d}}\n", level, level-1)
	}
	f.create(scripts, rules, "ana", "ben")
	f.node("ana").transact(count/4, func(i int) []statement {
		return []statement{{"UPDATE level5 SET mark = 1 WHERE id = ?", []any{4 * i}}}
	})
	f.hub.write("UPDATE level0 SET owner = 'ben'")
	t.cycle()
	t.sync("ana")
	t.cycle()
	t.sync("ana", "ben")
	f.expectAll("ben", "level0", "level3", "level5")
	f.expect("edited leaves", f.node("ben").number("SELECT sum(mark) FROM level5"), count/4)
	f.expect("leaves left behind", f.node("ana").number("SELECT count(*) FROM level5"), 0)
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	return names
}

// longList pairs ten nodes with territories, of which few have an account.
func longList(f *fleet, t *trial, pairs int) {
	f.create([]string{accountsSchema, fill("account", 1000, "i, 10 * i, 'A' || i, 0")}, accountsRules, numbered(10)...)
	f.hub.write(fill("holder", pairs, "'n' || (i % 10), (i + 9) / 2"))
	t.cycle()
	f.hub.write("INSERT INTO holder VALUES ('n0', 20) ON CONFLICT DO NOTHING; " +
		"INSERT INTO holder VALUES ('n0', 30) ON CONFLICT DO NOTHING")
	t.cycle()
	t.sync("n0")
	const territories = "SELECT territory FROM holder WHERE person = 'n0'"
	f.expectRows("n0", "account", "SELECT * FROM account WHERE territory IN ("+territories+")")
}

const catalogueSchema = "CREATE TABLE product (id INTEGER PRIMARY KEY, title TEXT NOT NULL, price INTEGER NOT NULL)"

const catalogueRules = "tables: {product: {send: all, accept: none}}"

func catalogue(f *fleet, t *trial, products int) {
	rows := fill("product", products, "i, 'Product ' || i, 100 + i % 977")
	f.create([]string{catalogueSchema, rows}, catalogueRules, numbered(max(1, products/200))...)
	f.hub.write("UPDATE product SET price = price * 11 / 10")
	f.expect("files", t.cycle().FilesDown, max(1, products/200))
	t.sync("n0")
	f.expectAll("n0", "product")
}

func addNodes(f *fleet, t *trial, count int) {
	f.create([]string{catalogueSchema, fill("product", 100, "i, 'Product ' || i, 100")}, catalogueRules)
	names := numbered(count)
	t.addNodes(names)
	f.expectAll(names[count-1], "product")
	f.hub.write("UPDATE product SET price = 110 WHERE id = 1")
	f.expect("files", t.cycle().FilesDown, count)
	f.expect("nodes", len(t.status().Nodes), count)
}
