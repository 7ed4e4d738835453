package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// The workload is a chain of shops, each a branch. A sale is a row with three lines, and lowers the shop's stock.
const (
	tillsPerShop = 10
	goodsPerShop = 20
)

var chainSchema = []string{`
CREATE TABLE stock (id INTEGER PRIMARY KEY, shop TEXT NOT NULL, units INTEGER NOT NULL);
CREATE TABLE sale (id INTEGER PRIMARY KEY, shop TEXT NOT NULL, paid INTEGER NOT NULL);
CREATE TABLE line (id INTEGER PRIMARY KEY, sale INTEGER NOT NULL REFERENCES sale (id), stock INTEGER NOT NULL);
CREATE INDEX stock_shop ON stock (shop);
CREATE INDEX sale_shop ON sale (shop);
CREATE INDEX line_sale ON line (sale)`}

const chainRules = `
tables:
  stock: {send: {param: name, by: shop}, accept: [update], merge: {units: add}}
  sale: {send: {param: name, by: shop}}
  line: {send: {follow: sale}}
`

func shopName(shop int) string { return fmt.Sprint("shop", shop) }

// chain makes head office, with the stock of so many shops.
func (f *fleet) chain(shops int) {
	stock := fill("stock", shops*goodsPerShop, fmt.Sprintf("i, 'shop' || ((i - 1) / %d + 1), 1000000", goodsPerShop))
	f.create(append(chainSchema, stock), chainRules)
}

// shop is a node of the chain, in a folder of its own. It is a branch if it has tills.
type shop struct {
	*fleet
	number int
	tills  []string
}

// addShop adds a shop. The caller passes on the shop's error.
func (f *fleet) addShop(number, tills int) *shop {
	name := shopName(number)
	f.command(nil, "node", "add", name, "--dir", name)
	s := &shop{fleet: &fleet{bench: f.bench, engine: onSQLite, dir: f.path(name), err: f.err}, number: number}
	s.address = filepath.Join(s.dir, name+".db")
	s.hub = s.database(s.address)
	for till := range tills {
		s.tills = append(s.tills, fmt.Sprint("till", till+1))
	}
	if tills > 0 {
		s.create(nil, "", s.tills...)
	}
	return s
}

// sell writes so many sales at a till, or at the shop itself.
func (s *shop) sell(site string, sales int) {
	const nextID = "(SELECT id FROM satchel_next_id WHERE name = '%s')"
	s.node(site).transact(sales, func(i int) []statement {
		sale := fmt.Sprintf("INSERT INTO sale VALUES ("+nextID+", ?, ?)", "sale")
		line := fmt.Sprintf("INSERT INTO line VALUES ("+nextID+", "+nextID+" - 1, ?)", "line", "sale")
		statements := []statement{{sale, []any{shopName(s.number), 100 + i*37%9000}}}
		for item := range 3 {
			stock := (s.number-1)*goodsPerShop + (i*7+item)%goodsPerShop + 1
			statements = append(statements,
				statement{line, []any{stock}},
				statement{"UPDATE stock SET units = units - 1 WHERE id = ?", []any{stock}})
		}
		return statements
	})
}

func (s *shop) syncUp() cost { return s.sync(shopName(s.number)) }

func (f *fleet) runCycle() cost { return f.command(nil, "hub", "cycle") }

// warmUp gets the first exchanges of shops out of the way, which bring their keys.
func (f *fleet) warmUp(shops ...*shop) {
	const rounds = 7
	for round := range rounds {
		for _, s := range shops {
			if s.tills != nil {
				s.sync(s.tills...)
				s.runCycle()
			}
			s.syncUp()
		}
		if round < rounds-1 {
			f.runCycle()
		}
	}
}

// lastFileSize returns the size of the last file that waits for a node.
func (f *fleet) lastFileSize(node string) int {
	names, err := filepath.Glob(f.path("mailbox/down/" + node + "/*.sat"))
	f.fail(err)
	if len(names) == 0 {
		f.fail(fmt.Errorf("no file waits for %s", node))
		return 0
	}
	_, size := f.sizeOf(slices.Max(names))
	return size
}

// crossing measures the work that a branch does for its till's sales, and the bytes that head office sends it.
func crossing(f *fleet) {
	sales := tillsPerShop * f.bench.sized(500)
	f.chain(3)
	plain, small, large := f.addShop(1, 0), f.addShop(2, 1), f.addShop(3, tillsPerShop)
	f.warmUp(plain, small, large)

	plain.sell(shopName(1), sales)
	plainUp := plain.syncUp().then(f.runCycle())
	plainDown := plain.syncUp()

	small.sell("till1", sales)
	small.sync("till1")
	up := small.runCycle().then(small.syncUp())
	for _, till := range large.tills {
		large.sell(till, sales/tillsPerShop)
		large.sync(till)
	}
	large.runCycle()
	large.syncUp()
	f.runCycle()
	smallBytes, largeBytes := f.lastFileSize(shopName(2)), f.lastFileSize(shopName(3))
	down := small.syncUp().then(small.runCycle())

	for _, s := range []*shop{plain, small, large} {
		f.fail(s.err)
	}
	f.expect("sales at head office", f.hub.number("SELECT count(*) FROM sale"), 3*sales)
	f.compare(fmt.Sprintf("`branch`: CPU time to apply %d sales and pass them up", sales), up.cpu,
		"a node's sync and its hub's cycle", plainUp.cpu)
	f.compare("`branch`: with passing the verdicts down", up.then(down).cpu,
		"with the node's next sync", plainUp.then(plainDown).cpu)
	f.report(fmt.Sprintf("`branch`: head office's answer to a shop of %d tills", tillsPerShop),
		fmt.Sprintf("%d bytes", largeBytes), fmt.Sprintf("%d bytes: the same sales at one till", smallBytes),
		fmt.Sprintf("%.2f", float64(largeBytes)/float64(smallBytes)))
}

// manyShops measures head office's work for a chain in which every till has made a few sales.
func manyShops(f *fleet) {
	const salesPerTill = 5
	f.chain(f.bench.reps)
	var shops []*shop
	for number := 1; number <= f.bench.reps; number++ {
		s := f.addShop(number, tillsPerShop)
		for _, till := range s.tills {
			s.sell(till, salesPerTill)
		}
		s.sync(s.tills...)
		s.runCycle()
		s.syncUp()
		f.fail(s.err)
		shops = append(shops, s)
	}
	var done office.Cycle
	var status office.Status
	cycle := f.command(&done, "hub", "cycle")
	listing := f.command(&status, "hub", "status")
	tills := 0
	for _, n := range status.Nodes {
		tills += len(n.Below())
	}
	f.expect("tills in head office's status", tills, len(shops)*tillsPerShop)
	f.expect("sales applied", done.Transactions-done.Rejects, tills*salesPerTill)
	what := fmt.Sprintf("`chain`: a cycle with %d sales from %d shops of %d tills",
		done.Transactions, len(shops), tillsPerShop)
	f.report(what, cycle.String(), "", "")
	f.report("`chain`: its bytes for each shop",
		fmt.Sprintf("%d up, %d down", done.BytesUp/int64(len(shops)), done.BytesDown/int64(len(shops))), "", "")
	f.report("`chain`: `hub status`, with the whole tree", listing.String(), "", "")
}
