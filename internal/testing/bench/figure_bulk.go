package main

import "fmt"

const stockRules = `
lists:
  shops: SELECT person, shop FROM holder
tables:
  stock: {send: {list: shops, by: shop}}`

// massChanges measures the peak memory of the cycles that follow statements over a whole large table.
func massChanges(f *fleet) {
	rows := f.bench.sized(2_000_000)
	f.create([]string{
		`CREATE TABLE holder (person TEXT, shop INTEGER);
		CREATE TABLE stock (id INTEGER PRIMARY KEY, shop INTEGER, amount INTEGER);
		CREATE INDEX stock_shop ON stock (shop);
		INSERT INTO holder VALUES ('ana', 1)`,
		fill("stock", rows, "i, i % 50, 0"),
	}, stockRules, "ana")
	cycle := func(after string) {
		spent := f.command(nil, "hub", "cycle")
		f.sync("ana")
		f.expectRows("ana", "stock", "SELECT * FROM stock WHERE shop = 1")
		f.reportPeak(fmt.Sprintf("`bulk`: peak memory of a cycle after %s, %d rows", after, rows), spent)
	}
	f.hub.write("UPDATE stock SET amount = id % 1000 + 1")
	cycle("an update")
	f.hub.write("UPDATE stock SET shop = (shop + 1) % 50")
	cycle("a move")
}
