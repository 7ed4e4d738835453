package demo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// The accounts that the story is about.
const (
	movedAccount    = 1 // north's, until it is handed to south
	discountAccount = 2 // south's, which is given too large a discount
	phoneAccount    = 3 // west's, which gets two new phone numbers
)

const (
	visitsPerRep = 12
	// South means to give meantDiscount, and types typedDiscount.
	meantDiscount = 5
	typedDiscount = 50
)

var visitNotes = []string{
	"Tasted the new roast", "Grinder needs new burrs", "Busy; left samples", "Asked about decaf", "Regular round",
}

// showShares is the morning: it counts the rows that each site holds.
func (d *day) showShares() {
	d.say("A coffee roaster has a head office, and a rep with a laptop in each of %d regions.", len(reps))
	d.say("\nMorning: each laptop holds its own share of the database")
	d.say("  %-9s %9s %7s %10s", "", "accounts", "visits", "purchases")
	for _, site := range append([]string{hubSite}, reps...) {
		rows := func(table string) int { return queryValue[int](d, site, "SELECT count(*) FROM "+table) }
		d.say("  %-9s %9d %7d %10d", site+".db", rows("account"), rows("visit"), rows("purchase"))
	}
}

// workOffline is the daytime: every site writes, and none syncs.
func (d *day) workOffline() {
	d.say("\nDaytime: everyone works offline, in plain SQL")
	visits := 0
	for _, rep := range reps {
		for i := range visitsPerRep {
			d.logVisit(rep, i)
		}
		visits += queryValue[int](d, rep, "SELECT count(*) FROM visit WHERE day > date('now', '-2 days')")
	}
	d.say("  The reps log %d visits, each with a purchase.", visits)

	oldPrice := d.price(hubSite)
	d.write(hubSite, "", newStatement("UPDATE coffee SET price_cents = price_cents + 100 WHERE id = 1"))
	coffee := queryValue[string](d, hubSite, "SELECT name FROM coffee WHERE id = 1")
	d.say("  Head office raises the price of %s from %s to %s.", coffee, oldPrice, d.price(hubSite))

	_, err := d.nodes[north].Request(d.ctx, "hand_over", map[string]any{"account": movedAccount, "to": south})
	d.check(err)
	d.say("  %s is moving across town, so north asks to hand it to south.", d.accountName(movedAccount))

	visit := d.nextVisitID(south)
	d.write(south, "big order",
		insertVisit(visit, discountAccount, "Opening a second shop"),
		insertPurchase(visit, 2, 40, typedDiscount))
	d.write(south, "decaf as well", insertPurchase(visit, 5, 6, 0))
	d.say("  At %s, south types a discount of %d%% for %d%%, and later adds to that visit.",
		d.accountName(discountAccount), typedDiscount, meantDiscount)

	d.write(west, "new phone number", newStatement("UPDATE account SET phone = '555-0188' WHERE id = ?", phoneAccount))
	d.write(hubSite, "", newStatement("UPDATE account SET phone = '555-0177' WHERE id = ?", phoneAccount))
	d.say("  West and head office each note a different new phone number for %s.", d.accountName(phoneAccount))
}

// logVisit writes a rep's i-th ordinary visit of the day, with its purchase and the account's new balance.
func (d *day) logVisit(rep string, i int) {
	const pickAccount = "SELECT id FROM account WHERE id NOT IN (?, ?) ORDER BY id LIMIT 1 OFFSET ?"
	const charge = "UPDATE account SET owed_cents = owed_cents + ? * (SELECT price_cents FROM coffee WHERE id = ?) " +
		"WHERE id = ?"
	account := queryValue[int](d, rep, pickAccount, discountAccount, phoneAccount, 3*i)
	visit := d.nextVisitID(rep)
	coffee := 1 + (account+i)%5
	kilos := 2 + account%7
	notes := visitNotes[(i+account/5)%len(visitNotes)]
	d.write(rep, "visit",
		insertVisit(visit, account, notes),
		insertPurchase(visit, coffee, kilos, 0),
		newStatement(charge, kilos, coffee, account))
	if account == movedAccount {
		d.result.Visit = visit
	}
}

// exchange is the evening: the day's work goes to the hub, and its results come back.
func (d *day) exchange() {
	d.say("\nEvening: the laptops sync, the hub runs a cycle, and they sync again")
	northHad, southHad := d.movedRowsAt(north), d.movedRowsAt(south)
	d.sync()
	cycle := d.cycle()
	d.sync()
	applied := cycle.Transactions - cycle.Rejects
	d.say("  The hub applies %d of %d transactions, and rejects the rest.", applied, cycle.Transactions)
	d.say("  The price is now %s at north, %s at south and %s at west.", d.price(north), d.price(south), d.price(west))
	d.say("  %s moves with its visits and purchases, today's too:", d.accountName(movedAccount))
	d.say("    north goes from %d of those rows to %d, and south from %d to %d.",
		northHad, d.movedRowsAt(north), southHad, d.movedRowsAt(south))
	d.say("  The %d rejects are kept whole, and hold up nothing else:", cycle.Rejects)
	for _, r := range d.listRejects() {
		why := r.Message
		if r.HeldBy != nil {
			why = fmt.Sprintf("held, because it builds on reject %d", *r.HeldBy)
		}
		d.say("    %d  %-5s  %-18q  %s", r.ID, r.Node, r.Label, why)
	}
}

// correctDiscount is the night: an operator retries south's reject with the discount that was meant.
func (d *day) correctDiscount() {
	d.say("\nThat night: an operator corrects the discount")
	id := d.findOpenReject(south)
	edit := rejects.Edit{
		Target: rejects.Target{Table: "purchase"},
		Column: "discount",
		Value:  rejects.Literal{Value: int64(meantDiscount)},
	}
	order := office.Order{By: "demo", Correction: rejects.Correction{Set: []rejects.Edit{edit}}}
	outcomes, err := d.hub.Rejects.Settle(d.ctx, rejects.Filter{IDs: []int64{id}}, order)
	d.check(err)
	d.say("  $ satchel rejects retry %d --set purchase.discount=%d", id, meantDiscount)
	for _, outcome := range outcomes {
		if r := outcome.Reject; r.ID == id {
			d.say("  Reject %d is %s.", r.ID, r.State)
		} else {
			d.say("  Reject %d, which waited behind it, is %s too.", r.ID, r.State)
		}
	}
	d.cycle()
	d.sync()
	const ofVisit = " FROM purchase JOIN visit ON visit.id = visit_id WHERE notes = 'Opening a second shop'"
	purchases := queryValue[int](d, south, "SELECT count(*)"+ofVisit)
	discount := queryValue[int](d, south, "SELECT max(discount)"+ofVisit)
	d.say("  After a cycle and a sync, south has the visit with its %d purchases, at up to %d%% off.",
		purchases, discount)
}

// showTraffic ends the day: it prints what each node has sent and received, and notes the reject that is left.
func (d *day) showTraffic() {
	d.say("\nWhat crossed the line all day, compressed and sealed")
	d.say("  %-6s %13s %9s %11s", "", "transactions", "bytes up", "bytes down")
	for _, rep := range reps {
		t := d.traffic[rep]
		d.say("  %-6s %13d %9s %11s", rep, t.transactions, humanize.Comma(t.bytesUp), humanize.Comma(t.bytesDown))
	}
	d.result.Reject = d.findOpenReject(west)
	d.result.Node = d.path(west)
}

func insertVisit(id int64, account int, notes string) statement {
	return newStatement("INSERT INTO visit VALUES (?, ?, date('now'), ?)", id, account, notes)
}

// insertPurchase takes the purchase's key from the node's own block, as any application can in SQL.
func insertPurchase(visit int64, coffee, kilos, discount int) statement {
	const insert = "INSERT INTO purchase VALUES ((SELECT id FROM satchel_next_id WHERE name = 'purchase'), ?, ?, ?, ?)"
	return newStatement(insert, visit, coffee, kilos, discount)
}

func (d *day) nextVisitID(rep string) int64 {
	id, err := d.nodes[rep].NextID(d.ctx, "visit")
	d.check(err)
	return id
}

func (d *day) accountName(account int) string {
	return queryValue[string](d, hubSite, "SELECT name FROM account WHERE id = ?", account)
}

// price returns the price, at a site, of the coffee that head office makes dearer.
func (d *day) price(site string) string {
	return queryValue[string](d, site, "SELECT printf('%.2f', price_cents / 100.0) FROM coffee WHERE id = 1")
}

// movedRowsAt counts the rows that a site has of the moved account, its visits and their purchases.
func (d *day) movedRowsAt(site string) int {
	const query = `SELECT (SELECT count(*) FROM account WHERE id = ?1)
		+ (SELECT count(*) FROM visit WHERE account_id = ?1)
		+ (SELECT count(*) FROM purchase JOIN visit ON visit.id = visit_id WHERE account_id = ?1)`
	return queryValue[int](d, site, query, movedAccount)
}

func (d *day) listRejects() []rejects.Reject {
	found, err := d.hub.Rejects.List(d.ctx, rejects.Filter{})
	d.check(err)
	return found
}

// findOpenReject returns the id of a rep's oldest open reject.
func (d *day) findOpenReject(rep string) int64 {
	found := d.listRejects()
	at := slices.IndexFunc(found, func(r rejects.Reject) bool { return r.Node == rep && r.State == rejects.Open })
	if at < 0 {
		d.check(errors.New("the demo expected an open reject from " + rep))
		return 0
	}
	return found[at].ID
}
