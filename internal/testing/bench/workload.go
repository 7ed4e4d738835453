package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// The workload is a wholesaler. Each rep serves one route of shops, and each
// supervisor holds the routes of ten reps.
const (
	shopsPerRoute = 100
	articles      = 2000
	visitsPerDay  = 40
	teamSize      = 10
)

const wholesaleSchema = `
CREATE TABLE article (id INTEGER PRIMARY KEY, barcode TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
	price INTEGER NOT NULL CHECK (price > 0), margin INTEGER);
CREATE TABLE route (id INTEGER PRIMARY KEY, title TEXT NOT NULL UNIQUE);
CREATE TABLE posting (person TEXT NOT NULL, route INTEGER NOT NULL REFERENCES route (id), PRIMARY KEY (person, route));
CREATE TABLE shop (id INTEGER PRIMARY KEY, route INTEGER NOT NULL REFERENCES route (id), title TEXT NOT NULL,
	street TEXT, postcode TEXT, credit INTEGER NOT NULL, owed INTEGER NOT NULL, seen TEXT, CHECK (owed <= credit));
CREATE TABLE visit (id INTEGER PRIMARY KEY, shop INTEGER NOT NULL REFERENCES shop (id) ON DELETE CASCADE,
	person TEXT NOT NULL, arrived TEXT NOT NULL, stayed INTEGER NOT NULL, purpose TEXT NOT NULL,
	north DOUBLE PRECISION, east DOUBLE PRECISION, remark TEXT);
CREATE TABLE shelf (id INTEGER PRIMARY KEY, visit INTEGER NOT NULL REFERENCES visit (id) ON DELETE CASCADE,
	article INTEGER NOT NULL REFERENCES article (id), facings INTEGER NOT NULL, stock TEXT);
CREATE TABLE purchase (id INTEGER PRIMARY KEY, shop INTEGER NOT NULL REFERENCES shop (id) ON DELETE CASCADE,
	article INTEGER NOT NULL REFERENCES article (id), cases INTEGER NOT NULL CHECK (cases > 0),
	amount INTEGER NOT NULL, placed TEXT NOT NULL, stage TEXT NOT NULL);
CREATE INDEX shop_route ON shop (route);
CREATE INDEX visit_shop ON visit (shop);
CREATE INDEX shelf_visit ON shelf (visit);
CREATE INDEX purchase_shop ON purchase (shop);`

const wholesaleRules = `
lists:
  routes: SELECT person, route FROM posting
tables:
  article: {send: all, accept: none, omit: [margin]}
  route: {send: all, accept: none}
  shop: {send: {list: routes, by: route}, merge: {owed: add, seen: max}}
  visit: {send: {follow: shop}}
  shelf: {send: {follow: visit}}
  purchase: {send: {follow: shop}}
`

func rep(route int) string { return fmt.Sprint("rep", route) }

func supervisor(route int) string { return fmt.Sprint("supervisor", (route-1)/teamSize+1) }

// nodeNames names the nodes of a fleet.
func nodeNames(reps int) (names []string) {
	for route := 1; route <= reps; route++ {
		names = append(names, rep(route))
		if route%teamSize == 1 {
			names = append(names, supervisor(route))
		}
	}
	return names
}

// dice generates random values. The same seed and stream give the same ones.
type dice struct {
	*rand.Rand
	rank *rand.Zipf
}

func newDice(seed uint64, stream int) dice {
	r := rand.New(rand.NewPCG(seed, uint64(stream)))
	return dice{r, rand.NewZipf(r, 1.05, 1, 4000)}
}

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func (d dice) oneOf(choices ...any) any { return choices[d.IntN(len(choices))] }

// words draws from an invented language, whose short words are the common ones.
func (d dice) words(least, most int) string {
	onsets := [...]string{"t", "n", "s", "r", "l", "d", "m", "k", "br", "st", "g", "p", "ch"}
	rimes := [...]string{"e", "a", "o", "in", "ar", "ul", "is"}
	words := make([]string, d.between(least, most))
	for i := range words {
		for n := int(d.rank.Uint64()) + 1; n > 0; n /= len(onsets) * len(rimes) / 3 {
			words[i] += onsets[n%len(onsets)] + rimes[n%len(rimes)]
		}
	}
	return strings.Join(words, " ")
}

func (d dice) uuid() string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x",
		d.Uint32(), d.IntN(1<<16), d.IntN(1<<12), d.IntN(1<<12), d.Int64N(1<<48))
}

// keys has the next key of each table.
type keys map[string]int

func (k keys) take(table string) int {
	k[table]++
	return k[table] - 1
}

// visit returns the rows of one call at a shop, and the amount that was ordered.
func (d dice) visit(k keys, route, shop int, at time.Time, shelves int, ordered bool) (rows []statement, amount int) {
	degrees := func(origin int) float64 { return math.Round((float64(origin)+d.Float64()*0.4)*1e5) / 1e5 }
	var remark any
	if d.IntN(5) < 3 {
		remark = d.words(2, 15)
	}
	id := k.take("visit")
	when := at.Format(time.DateTime)
	stayed := d.between(3, 50)
	purpose := d.oneOf("routine", "promotion", "delivery query", "collect payment", "new range")
	north := degrees(42 + route%13)
	east := degrees(route % 29)
	rows = append(rows, insert("visit", id, shop, rep(route), when, stayed, purpose, north, east, remark))
	for range shelves {
		article := d.between(1, articles)
		facings := d.IntN(8)
		stock := d.oneOf("full", "low", "sold out", nil)
		rows = append(rows, insert("shelf", k.take("shelf"), id, article, facings, stock))
	}
	if ordered {
		cases := d.between(1, 30)
		amount = cases * d.between(150, 9000)
		article := d.between(1, articles)
		rows = append(rows, insert("purchase", k.take("purchase"), shop, article, cases, amount, when, "placed"))
	}
	return rows, amount
}

// history returns scripts for the rows that the hub starts with: the catalogue,
// and about 1,900 rows for each rep.
func history(seed uint64, reps int) []string {
	d := newDice(seed, 0)
	k := keys{"visit": 1, "shelf": 1, "purchase": 1}
	var rows []statement
	for id := 1; id <= articles; id++ {
		barcode := fmt.Sprintf("50%011d", id*7919)
		rows = append(rows, insert("article", id, barcode, d.words(2, 4), d.between(150, 9000), d.between(5, 40)))
	}
	scripts := []string{bulk(rows)}
	for route := 1; route <= reps; route++ {
		rows = []statement{
			insert("route", route, fmt.Sprint("Route ", route)),
			insert("posting", rep(route), route),
			insert("posting", supervisor(route), route),
		}
		for shop := (route-1)*shopsPerRoute + 1; shop <= route*shopsPerRoute; shop++ {
			title := d.words(1, 3)
			street := fmt.Sprint(d.between(1, 200), " ", d.words(1, 2))
			postcode := fmt.Sprintf("%03d%02d", route%1000, d.IntN(20))
			rows = append(rows, insert("shop", shop, route, title, street, postcode, 1_000_000_000, 0, nil))
			for month := range 5 {
				at := time.Date(2029, time.Month(2*month+1), d.between(1, 28), 8, 0, d.IntN(9*3600), 0, time.UTC)
				visit, _ := d.visit(k, route, shop, at, 2, month%2 == 0)
				rows = append(rows, visit...)
			}
		}
		scripts = append(scripts, bulk(rows))
	}
	return scripts
}

// bulk joins inserts into one statement for each table, in order of first use.
func bulk(inserts []statement) string {
	var heads []string
	tuples := map[string][]string{}
	for _, s := range inserts {
		head, tuple, _ := strings.Cut(strings.TrimSuffix(script(s), ";\n"), " VALUES ")
		if tuples[head] == nil {
			heads = append(heads, head)
		}
		tuples[head] = append(tuples[head], tuple)
	}
	var text strings.Builder
	for _, head := range heads {
		fmt.Fprintf(&text, "%s VALUES %s;\n", head, strings.Join(tuples[head], ", "))
	}
	return text.String()
}

// day returns a rep's visits, a transaction each, of five or six changes.
func day(d dice, k keys, route, visits int) (transactions [][]statement) {
	at := time.Date(2030, time.March, 4, 7, 30, 0, 0, time.UTC)
	for range visits {
		at = at.Add(time.Duration(d.between(240, 1300)) * time.Second)
		shop := (route-1)*shopsPerRoute + d.between(1, shopsPerRoute)
		rows, amount := d.visit(k, route, shop, at, 3, d.IntN(10) < 3)
		const charge = "UPDATE shop SET owed = owed + ?, seen = ? WHERE id = ?"
		rows = append(rows, statement{charge, []any{amount, at.Format(time.DateTime), shop}})
		transactions = append(transactions, rows)
	}
	return transactions
}

// officeDay reprices a tenth of the catalogue, and moves a shop for each rep to another route.
func officeDay(d dice, reps int) string {
	var changes []statement
	for range articles / 10 {
		price := d.between(150, 9000)
		article := d.between(1, articles)
		changes = append(changes, statement{"UPDATE article SET price = ? WHERE id = ?", []any{price, article}})
	}
	for range reps {
		route := d.between(1, reps)
		shop := d.between(1, reps*shopsPerRoute)
		changes = append(changes, statement{"UPDATE shop SET route = ? WHERE id = ?", []any{route, shop}})
	}
	return script(changes...)
}

// wholesale creates the workload's hub, and returns the scripts that filled it.
func (f *fleet) wholesale(reps int, nodes ...string) []string {
	scripts := append([]string{wholesaleSchema}, history(f.bench.seed, reps)...)
	f.create(scripts, wholesaleRules, nodes...)
	return scripts
}

// keysOf returns where a new node's blocks of keys start.
func (f *fleet) keysOf(node string, tables ...string) keys {
	k := keys{}
	for _, table := range tables {
		k[table] = f.node(node).number("SELECT id FROM satchel_next_id WHERE name = " + literal(table))
	}
	return k
}

// work has a rep make a day's visits, and returns them.
func (f *fleet) work(route int) [][]statement {
	k := f.keysOf(rep(route), "visit", "shelf", "purchase")
	visits := day(newDice(f.bench.seed, route), k, route, visitsPerDay)
	f.node(rep(route)).transact(len(visits), func(i int) []statement { return visits[i-1] })
	return visits
}

// expectSubset fails the run unless a node of the workload holds just its rows.
func (f *fleet) expectSubset(node string) {
	shops := "SELECT id FROM shop WHERE route IN (SELECT route FROM posting WHERE person = " + literal(node) + ")"
	f.expectRows(node, "article", "SELECT id, barcode, title, price FROM article")
	f.expectRows(node, "shop", "SELECT * FROM shop WHERE id IN ("+shops+")")
	f.expectRows(node, "visit", "SELECT * FROM visit WHERE shop IN ("+shops+")")
	visits := "SELECT id FROM visit WHERE shop IN (" + shops + ")"
	f.expectRows(node, "shelf", "SELECT * FROM shelf WHERE visit IN ("+visits+")")
	f.expectRows(node, "purchase", "SELECT * FROM purchase WHERE shop IN ("+shops+")")
}
