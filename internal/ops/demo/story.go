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
	moved      = 1 // north's, until it is handed to south
	discounted = 2 // south's
	rung       = 3 // west's
)

const (
	visitsEach = 12
	// The discount that south means to give, and the one that is typed.
	meant, typed = 5, 50
)

var remarks = []string{"Tasted the new roast", "Grinder needs new burrs", "Busy; left samples", "Asked about decaf", "Regular round"}

func (d *day) name(account int) string {
	return ask[string](d, hubSite, "SELECT name FROM account WHERE id = ?", account)
}

func (d *day) price(site string) string {
	return ask[string](d, site, "SELECT printf('%.2f', price_cents / 100.0) FROM coffee WHERE id = 1")
}

func (d *day) morning() {
	d.say("A coffee roaster has a head office, and a rep with a laptop in each of %d regions.", len(reps))
	d.say("\nMorning: each laptop holds its own share of the database")
	d.say("  %-9s %9s %7s %10s", "", "accounts", "visits", "purchases")
	for _, site := range append([]string{hubSite}, reps...) {
		rows := func(table string) int { return ask[int](d, site, "SELECT count(*) FROM "+table) }
		d.say("  %-9s %9d %7d %10d", site+".db", rows("account"), rows("visit"), rows("purchase"))
	}
}

// purchase takes its key from the node's own block, as any application can in SQL.
func purchase(visit int64, coffee, kilos, discount int) statement {
	return statement{"INSERT INTO purchase VALUES ((SELECT id FROM satchel_next_id WHERE name = 'purchase'), ?, ?, ?, ?)", visit, coffee, kilos, discount}
}

func visit(id int64, account int, notes string) statement {
	return statement{"INSERT INTO visit VALUES (?, ?, date('now'), ?)", id, account, notes}
}

func (d *day) visitKey(rep string) int64 {
	id, err := d.nodes[rep].NextID(d.ctx, "visit")
	d.check(err)
	return id
}

func (d *day) inTheField() {
	d.say("\nDaytime: everyone works offline, in plain SQL")
	today := 0
	for _, rep := range reps {
		for i := range visitsEach {
			account := ask[int](d, rep, "SELECT id FROM account WHERE id NOT IN (?, ?) ORDER BY id LIMIT 1 OFFSET ?", discounted, rung, 3*i)
			id, coffee, kilos := d.visitKey(rep), 1+(account+i)%5, 2+account%7
			d.write(rep, "visit", visit(id, account, remarks[(i+account/5)%len(remarks)]), purchase(id, coffee, kilos, 0),
				statement{"UPDATE account SET owed_cents = owed_cents + ? * (SELECT price_cents FROM coffee WHERE id = ?) WHERE id = ?", kilos, coffee, account})
			if account == moved {
				d.left.Visit = id
			}
		}
		today += ask[int](d, rep, "SELECT count(*) FROM visit WHERE day > date('now', '-2 days')")
	}
	d.say("  The reps log %d visits, each with a purchase.", today)

	before := d.price(hubSite)
	d.write(hubSite, "", statement{"UPDATE coffee SET price_cents = price_cents + 100 WHERE id = 1"})
	d.say("  Head office raises the price of %s from %s to %s.", ask[string](d, hubSite, "SELECT name FROM coffee WHERE id = 1"), before, d.price(hubSite))

	_, err := d.nodes[north].Request(d.ctx, "hand_over", map[string]any{"account": moved, "to": south})
	d.check(err)
	d.say("  %s is moving across town, so north asks to hand it to south.", d.name(moved))

	id := d.visitKey(south)
	d.write(south, "big order", visit(id, discounted, "Opening a second shop"), purchase(id, 2, 40, typed))
	d.write(south, "decaf as well", purchase(id, 5, 6, 0))
	d.say("  At %s, south types a discount of %d%% for %d%%, and later adds to that visit.", d.name(discounted), typed, meant)

	d.write(west, "new phone number", statement{"UPDATE account SET phone = '555-0188' WHERE id = ?", rung})
	d.write(hubSite, "", statement{"UPDATE account SET phone = '555-0177' WHERE id = ?", rung})
	d.say("  West and head office each note a different new phone number for %s.", d.name(rung))
}

// holding counts the moved account's rows at a site, with all below it.
func (d *day) holding(site string) int {
	return ask[int](d, site, `SELECT (SELECT count(*) FROM account WHERE id = ?1) + (SELECT count(*) FROM visit WHERE account_id = ?1)
		+ (SELECT count(*) FROM purchase JOIN visit ON visit.id = visit_id WHERE account_id = ?1)`, moved)
}

func (d *day) evening() {
	d.say("\nEvening: the laptops sync, the hub runs a cycle, and they sync again")
	northHad, southHad := d.holding(north), d.holding(south)
	d.sync()
	cycle := d.cycle()
	d.sync()
	d.say("  The hub applies %d of %d transactions, and rejects the rest.", cycle.Transactions-cycle.Rejects, cycle.Transactions)
	d.say("  The price is now %s at north, %s at south and %s at west.", d.price(north), d.price(south), d.price(west))
	d.say("  %s moves with its visits and purchases, today's too:", d.name(moved))
	d.say("    north goes from %d of those rows to %d, and south from %d to %d.", northHad, d.holding(north), southHad, d.holding(south))
	d.say("  The %d rejects are kept whole, and hold up nothing else:", cycle.Rejects)
	for _, r := range d.rejects() {
		why := r.Message
		if r.HeldBy != nil {
			why = fmt.Sprintf("held, because it builds on reject %d", *r.HeldBy)
		}
		d.say("    %d  %-5s  %-18q  %s", r.ID, r.Node, r.Label, why)
	}
}

func (d *day) rejects() []rejects.Reject {
	found, err := d.hub.Rejects.List(d.ctx, rejects.Filter{})
	d.check(err)
	return found
}

// openReject returns the id of a rep's.
func (d *day) openReject(rep string) int64 {
	found := d.rejects()
	at := slices.IndexFunc(found, func(r rejects.Reject) bool { return r.Node == rep && r.State == rejects.Open })
	if at < 0 {
		d.check(errors.New("the demo expected an open reject from " + rep))
		return 0
	}
	return found[at].ID
}

func (d *day) correction() {
	d.say("\nThat night: an operator corrects the discount")
	id := d.openReject(south)
	edit := rejects.Edit{Target: rejects.Target{Table: "purchase"}, Column: "discount", Value: rejects.Literal{Value: int64(meant)}}
	order := office.Order{By: "demo", Correction: rejects.Correction{Set: []rejects.Edit{edit}}}
	outcomes, err := d.hub.Rejects.Settle(d.ctx, rejects.Filter{IDs: []int64{id}}, order)
	d.check(err)
	d.say("  $ satchel rejects retry %d --set purchase.discount=%d", id, meant)
	for _, outcome := range outcomes {
		if r := outcome.Reject; r.ID == id {
			d.say("  Reject %d is %s.", r.ID, r.State)
		} else {
			d.say("  Reject %d, which waited behind it, is %s too.", r.ID, r.State)
		}
	}
	d.cycle()
	d.sync()
	const bought = " FROM purchase JOIN visit ON visit.id = visit_id WHERE notes = 'Opening a second shop'"
	d.say("  After a cycle and a sync, south has the visit with its %d purchases, at up to %d%% off.",
		ask[int](d, south, "SELECT count(*)"+bought), ask[int](d, south, "SELECT max(discount)"+bought))
}

func (d *day) reckoning() {
	d.say("\nWhat crossed the line all day, compressed and sealed")
	d.say("  %-6s %13s %9s %11s", "", "transactions", "bytes up", "bytes down")
	for _, rep := range reps {
		t := d.line[rep]
		d.say("  %-6s %13d %9s %11s", rep, t.transactions, humanize.Comma(t.up), humanize.Comma(t.down))
	}
	d.left.Reject, d.left.Node = d.openReject(west), d.path(west)
}
