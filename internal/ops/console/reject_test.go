package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// desk is a fleet with two operators, each at a browser and a server of their own.
type desk struct {
	*fleettest.Fleet
	ana, ben     browser
	hers, his    *site
	checksLayout bool
}

func atDesk(t *testing.T, fleet func() *fleettest.Fleet) desk {
	d := desk{ana: newTab(t), ben: newTab(t), Fleet: fleet()}
	d.hers, d.his = serve(d.Fleet), serve(d.Fleet)
	d.checksLayout = d.Engine == fleettest.SQLite
	d.ana.setSession(d.hers, "ana", office.RoleOperator)
	d.ben.setSession(d.his, "ben", office.RoleOperator)
	return d
}

// checkLayout checks a page's layout, which is the same on both engines.
func (d desk) checkLayout(b browser, name string) {
	b.Helper()
	if d.checksLayout {
		b.checkLayout(name)
	}
}

func valueField(change int, column string) string {
	return fmt.Sprintf(`#change-%d [aria-label="Value for %s"]`, change, column)
}

// retype replaces a field's text by keys, as a browser restores only what its user has typed.
func (b browser) retype(selector, text string) {
	b.Helper()
	read(b, chromedp.Evaluate[bool](fmt.Sprintf("document.querySelector(%q).value = ''; true", selector)))
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b browser) holds(selector, want string) {
	b.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.value == %q", selector, want))
}

// until waits for a condition in JavaScript, across the loading of a page.
func (b browser) until(condition string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition))
		if err == nil && met {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("the page never had %s", condition)
		}
	}
}

// back presses the browser's Back, and waits for the page on which the selector finds something.
func (b browser) back(selector string) {
	b.Helper()
	read(b, chromedp.Evaluate[bool]("window.left = true; setTimeout(() => history.back()); true"))
	b.until(fmt.Sprintf("!window.left && document.readyState == 'complete' && !!document.querySelector(%q)", selector))
}

// pressAfterBack is press for a page that the browser has kept, whose elements chromedp no longer knows.
func pressAfterBack(selector string) step {
	return chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (b browser) lists(want ...string) {
	b.Helper()
	const leadingCells = `[...document.querySelectorAll("tbody tr > .lead:has(a), .whole")].map(e => e.innerText)`
	got := read(b, chromedp.Evaluate[[]string](leadingCells))
	if !slices.Equal(got, want) {
		b.Fatalf("the page lists %q, want %q", got, want)
	}
}

func shops(t *testing.T, engine fleettest.Engine) func() *fleettest.Fleet {
	return func() *fleettest.Fleet { return fleettest.Shops(t, engine, "", fleettest.ShopRules) }
}

func TestWhatATrialShowsIsDoneAndLogged(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		d := atDesk(t, shops(t, engine))
		d.HQ.Write("UPDATE shop SET town = 'York', owed = 300, seen = 'day 9'",
			"INSERT INTO visit VALUES (900, 11, 'a stranger')")
		d.Node("a").Write("UPDATE shop SET town = 'Bath', owed = 20, seen = 'day 2' WHERE id = 11")
		d.Node("a").Write("UPDATE shop SET town = 'Rye', owed = 20, seen = 'day 2' WHERE id = 12")
		d.Node("a").Write("INSERT INTO visit VALUES (900, 12, 'our own')", "INSERT INTO line VALUES (901, 900, 1, 1)")
		d.Settle(1)

		d.ana.open(d.hers, "/rejects/1", "York")
		d.ben.open(d.his, "/rejects/2", "York")
		d.ana.do(enter(`[aria-label="Or for owed, use"]`, "hub"), enter(valueField(1, "town"), "Wells"),
			enter(valueField(1, "seen"), "day 1"))
		d.ana.load(press("#trial"), "owed stays 300 (set)")
		d.ana.has("town 'York' → 'Wells' (set)", "seen 'day 9' → 'day 1' (set)")
		d.ben.load(press("[name=try][value=node]"), "owed 300 → 320 (add)")
		d.ben.has("seen stays 'day 9' (max)")
		d.ana.load(press("[name=confirm]"), "1 applied")
		d.ben.load(press("[name=confirm]"), "1 applied")
		d.HQ.Expect("SELECT town, owed, seen FROM shop WHERE id < 20 ORDER BY id", "Wells|300|day 1", "Rye|320|day 9")
		expectAudit(d.Fleet, "ana: rejects retry 1 --set @1.town=Wells --set @1.owed=300 --set '@1.seen=day 1'",
			"ben: rejects retry 2 --prefer node")

		d.ben.do(chromedp.EmulateViewport(375, 700)) // each cell then has a line
		d.ben.open(d.his, "/conflicts?q=shop+11+town", "Bath lost\nYork lost\nWells")
		d.ben.open(d.his, "/conflicts?q=shop+12+town", "Rye\nYork lost\nRye")
		d.ben.open(d.his, "/conflicts", "owed")
		d.checkLayout(d.ben, "conflicts-lost")

		d.ana.open(d.hers, "/rejects/3", "a stranger")
		d.ana.lacks("without that change") // the line needs its visit
		d.ana.load(press("[name=try][value=renumber]"), "Insert visit 900 under a new key")
		d.ana.load(press("[name=confirm]"), "1 applied")
		d.ana.has("now " + d.HQ.Text("SELECT id FROM visit WHERE note = 'our own'"))
		d.ana.lacks("a stranger")
		d.checkLayout(d.ana, "renumbered")
	})
}

func TestNothingThatWasTypedIsDropped(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		d := atDesk(t, func() *fleettest.Fleet { return crowdedFleetOn(t, engine, 10, 60) })
		d.HQ.Write("INSERT INTO t VALUES (1002, 1)")
		var inserts []string
		for change := 1; change <= 25; change++ {
			inserts = append(inserts, fmt.Sprintf("INSERT INTO t VALUES (1000 + %d, %[1]d NOT IN (20, 23))", change))
		}
		d.Node("n0000").Write(inserts...)
		d.Sync("n0000")
		d.Cycle()
		ana, ben := d.ana, d.ben

		ana.open(d.hers, "/rejects/61", "1–20 of 25")
		ana.retype(valueField(20, "n"), "77")
		ana.retype("[name=note]", "by phone")
		ana.do(press(`[name="skip.5"]`))
		ana.load(press("h1 ~ a.button"), "Reject 1 ")
		ana.back("#change-20")
		ana.holds(valueField(20, "n"), "77")
		ana.load(pressAfterBack("button.next"), "21–25 of 25")
		ana.retype(valueField(23, "n"), "88")
		ana.load(press("[name=try][value=renumber]"), "1 would be applied")
		ana.has("n is 77 (set)", "n is 88 (set)", "Leave out the insert of t 1005")
		d.checkLayout(ana, "two-pages")
		ana.back("#change-23")
		ana.holds(valueField(23, "n"), "88")
		ana.load(pressAfterBack("[name=try][value=renumber]"), "1 would be applied")

		ben.open(d.his, "/rejects", "1–50 of 61")
		ben.do(press(`[name=id][value="2"]`), enter("select[name=how]", "discard"))
		ben.load(press("button.next"), "1 reject ticked on other pages")
		ben.do(press(`[name=id][value="55"]`))
		d.checkLayout(ben, "ticked")
		ben.load(press("[value=ticked]"), "2 would be discarded")
		ben.retype("[name=note]", "twice")
		ben.load(press("button.back"), "51–61 of 61")
		ben.load(press("[value=ticked]"), "2 would be discarded")
		ben.load(press("[value=confirm]"), "2 discarded")
		ben.open(d.his, "/rejects/55", "twice")

		ana.load(press("[name=confirm]"), "by phone")
		d.HQ.Expect("SELECT id, n FROM t WHERE id IN (1005, 1020, 1023) ORDER BY id", "1020|77", "1023|88")
	})
}

func TestAConfirmationAsksAgainAboutWhatHasChanged(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		d := atDesk(t, shops(t, engine))
		ana, ben := d.ana, d.ben
		d.HQ.Write("UPDATE shop SET town = 'York'")
		for i, node := range []string{"a", "b"} {
			d.Node(node).Write(fmt.Sprint("UPDATE shop SET town = 'Bath' WHERE id = ", 10*i+11))
			d.Node(node).Write(fmt.Sprint("UPDATE shop SET town = 'Bath' WHERE id = ", 10*i+12))
			d.Sync(node)
			d.Cycle()
		}
		d.Node("b").Write("UPDATE shop SET town = 'Rye' WHERE id = 22") // it stays at the node for now

		ana.open(d.hers, "/rejects", "By cause")
		ana.do(press(`[name=id][value="1"]`), press(`[name=id][value="2"]`), press(`[name=id][value="3"]`),
			enter("select[name=how]", "node"))
		ana.load(press("[value=ticked]"), "3 would be applied")
		ana.retype("[name=note]", "she was there")
		ben.open(d.his, "/rejects/2", "York")
		ben.load(press("[name=try][value=discard]"), "1 would be discarded")
		ben.load(press("[name=confirm]"), "1 discarded")
		d.HQ.Write("UPDATE shop SET town = 'Leeds' WHERE id = 11")
		ana.load(press("[value=confirm]"), "1 reject changed after the trial")
		ana.has("The rest: 1 applied, 1 closed already", "discarded by ben", "town 'Leeds' → 'Bath'",
			"The earlier trial showed: update shop 11: town 'York' → 'Bath'")
		d.checkLayout(ana, "changed")
		d.HQ.Expect("SELECT town FROM shop WHERE id < 22 ORDER BY id", "Leeds", "York", "Bath")
		ana.load(press("[value=confirm]"), "1 applied")
		ana.open(d.hers, "/rejects/1", "she was there")

		ben.open(d.his, "/rejects", "By cause")
		ben.do(press(`[name=id][value="4"]`), press("[name=held]"), enter("select[name=how]", "discard"))
		ben.load(press("[value=ticked]"), "1 would be discarded")
		d.Sync("b")
		d.Cycle()
		ben.load(press("[value=confirm]"), "new since the trial")
		d.Expect("b open conflict", "b held conflict")
		ben.load(press("[value=confirm]"), "2 discarded")
	})
}

func TestRejectsAndConflictsAreFoundExactly(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		d := atDesk(t, func() *fleettest.Fleet {
			return fleettest.New(t, engine, `CREATE TABLE shop (id INTEGER PRIMARY KEY, town TEXT, seen TEXT);
				CREATE TABLE bin (aisle TEXT, n INTEGER, v TEXT, PRIMARY KEY (aisle, n));
				INSERT INTO bin VALUES ('a b', 3, '');
				INSERT INTO shop (id) VALUES (3), (13), (30), (31)`,
				"tables: {shop: {send: all, merge: {seen: hub}}, bin: {send: all}}")
		})
		van1, van10 := d.Add("van1", "region=r1"), d.Add("van10", "region=r10")
		d.HQ.Write("UPDATE shop SET town = 'H', seen = 'H'", "UPDATE bin SET v = 'H'")
		for _, id := range []string{"13", "3", "30"} {
			van1.Write(labelled("order 3"), "UPDATE shop SET town = 'N' WHERE id = "+id)
		}
		van10.Write("UPDATE shop SET town = 'N' WHERE id = 31")
		van10.Write("UPDATE bin SET v = 'N'")
		van10.Write("UPDATE shop SET seen = 'N'")
		for _, node := range []string{"van1", "van10"} {
			d.Sync(node)
			d.Cycle()
		}
		for query, want := range map[string]string{
			"shop 3":           "#2",
			"van1":             "#1 #2 #3",
			"region=r1":        "#1 #2 #3",
			"region=r10 shop":  "#4",
			"#3":               "#3",
			"id=1 id=4":        "#1 #4",
			"bin ('a b', 3)":   "#5",
			`key="a b,3"`:      "#5",
			"van":              "",
			"tow":              "",
			`"order 3" key=30`: "#3",
			"van10 town":       "#4",
		} {
			d.ben.open(d.his, "/rejects?q="+url.QueryEscape(query), "Rejects")
			d.ben.lists(strings.Fields(want)...)
		}
		d.ben.open(d.his, "/conflicts?q=shop+3", "Conflict log")
		d.ben.lists("shop 3 seen")
		d.ben.open(d.his, "/conflicts?q=van1", "Nothing in that time matches")

		d.ana.open(d.hers, "/rejects?q=van1", "By cause")
		d.ana.load(press(".cause a"), "3 rejects with one cause")
		d.ana.load(press("[name=how][value=discard]"), "3 would be discarded")
		d.ana.load(press("[value=confirm]"), "3 discarded")
		d.Expect("van10 open conflict", "van10 open conflict")
	})
}

func TestTypedValuesGoByTheColumnsType(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		blob, asHex := "BLOB", "lower(hex(photo))"
		if engine == fleettest.Postgres {
			blob, asHex = "BYTEA", "encode(photo, 'hex')"
		}
		d := atDesk(t, func() *fleettest.Fleet {
			return fleettest.New(t, engine,
				"CREATE TABLE part (id INTEGER PRIMARY KEY, photo "+blob+", price NUMERIC(8,2))",
				"tables: {part: {send: all, check: price IS NOT NULL}}")
		})
		a := d.Add("a")
		a.Write("INSERT INTO part (id) VALUES (1)")
		a.Write("INSERT INTO part (id) VALUES (2), (3)")
		d.Settle(1)
		d.ana.open(d.hers, "/rejects/1", "fails the table's check")
		d.ana.lacks("Skip this change")
		d.ana.do(enter(valueField(1, "photo"), "00ff"), enter(valueField(1, "price"), "2,75"))
		d.ana.load(press("#trial"), "part.photo holds bytes")
		d.ana.has("part.price holds numbers, and '2,75' is not one")
		d.ana.do(enter(valueField(1, "photo"), "x'00ff'"), enter(valueField(1, "price"), "2.75"))
		d.ana.load(press("#trial"), "photo is x'00ff'")

		d.ben.open(d.his, "/rejects/2", "fails the table's check")
		d.ben.load(press("#trial"), "part 3: it fails the table's check")
		d.checkLayout(d.ben, "faults")
		d.ben.do(press(`[name="skip.1"]`), press(`[name="skip.2"]`))
		d.ben.load(press("#trial"), "1 would be discarded")
		d.ben.load(press("[name=confirm]"), "1 discarded")
		d.ana.load(press("[name=confirm]"), "1 applied")
		d.HQ.Expect("SELECT "+asHex+" FROM part WHERE price * 4 = 11", "00ff")
	})
}

func TestWhatWasTypedOutlastsTheSessionAndTheReject(t *testing.T) {
	t.Parallel()
	b, f := newTab(t), weekOldFleet(t)
	s := serve(f)
	b.setSession(s, "ana", office.RoleOperator)
	b.open(s, "/rejects/1", "Morning round")
	b.retype(valueField(1, "phone"), "555 0123")
	b.retype("[name=note]", "she rang")
	b.load(press("#trial"), "would be applied")
	password := "one that ends her sessions"
	f.Must(f.Hub.Accounts.Change(t.Context(), "ana", office.OperatorChange{Password: &password}))
	b.load(press("[name=confirm]"), "Your session has ended")
	b.do(enter("[name=name]", "ana"), enter("[name=password]", password), press("main button"))
	b.reloadUntil(f, "Here it is as it was sent")
	b.holds(valueField(1, "phone"), "555 0123")
	b.holds("[name=note]", "she rang")
	f.HQ.Expect("SELECT phone FROM shop WHERE id = 11", "555 0100")

	b.load(press("#trial"), "would be applied")
	_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{1}}, office.Order{By: "ben", Discard: true})
	f.Must(err)
	b.load(press("[name=confirm]"), "Set phone to “555 0123” in change 1")
	b.until(`document.querySelector(".box.warn q")?.innerText == "she rang"`)
}
