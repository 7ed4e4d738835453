package console

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestThePagesSayWhatIsSo(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		b, f := newTab(t), fleettest.Shops(t, engine, "", fleettest.ShopRules)
		s := serve(f)
		f.Settle(1)
		b.signIn(s)
		// Each of these goes on from where the last has left the fleet.
		checkHolders(b, s, f)
		checkRulesDiffer(b, s, f)
		checkTook(b, s, f)
		checkRepairStays(b, s, f)
		checkReleases(b, s, f)
		checkResume(b, s, f)
		checkRevoked(b, s, f)
	})
}

func checkHolders(b browser, s *site, f *fleettest.Fleet) {
	const page = "/explain?table=visit&key=110"
	f.HQ.Write("INSERT INTO cover VALUES ('b', 11)")
	covered := f.Cycle().Number
	b.open(s, page, "visit 110 is held by a\n")
	b.has("It is due to, and not yet confirmed by, b")
	f.Sync("b")
	f.Settle(1)
	b.open(s, page, "visit 110 is held by a, b\n")
	f.HQ.Write("DELETE FROM shop WHERE id = 11")
	f.Cycle()
	b.open(s, page, "Its removal is not yet confirmed by a, b")
	f.Settle(2)
	b.do(enter("[name=cycle]", fmt.Sprint(covered)))
	b.load(press("main button"), fmt.Sprint("visit 110 was held by a, b as of cycle ", covered))
	b.checkLayout("held-earlier")
}

func checkRulesDiffer(b browser, s *site, f *fleettest.Fleet) {
	const differs = "satchel.yaml differs"
	b.open(s, "/", "Fleet")
	b.lacks(differs)
	edited := strings.Replace(fleettest.ShopRules, ", seen: max", "", 1)
	f.Load(edited)
	b.open(s, "/", differs)
	f.Setup(edited)
	b.open(s, "/", "Fleet")
	b.lacks(differs)
}

// checkTook makes applying slow, and finds that time in the cycle's.
func checkTook(b browser, s *site, f *fleettest.Fleet) {
	const applying = 200 * time.Millisecond
	f.Settle(1)
	options := f.Options
	options.Validate = func(office.Change) error {
		time.Sleep(applying)
		return nil
	}
	slow, err := office.Open(b.Context(), f.Config(), options)
	f.Must(err)
	defer slow.Close()
	f.Node("a").Write("UPDATE shop SET phone = '1' WHERE id = 12")
	f.Sync("a")
	_, err = slow.Cycle(b.Context(), office.CycleOptions{})
	f.Must(err)
	b.open(s, "/cycles", "Time taken")
	cell := read(b, chromedp.Evaluate[string](`document.querySelector("[data-label=Took]").innerText`))
	shown, err := time.ParseDuration(cell)
	if err != nil || shown < applying {
		b.Errorf("the cycle took %v (%v), and applying alone %v", shown, err, applying)
	}
	cycles, err := f.Hub.Cycles(b.Context(), 100)
	f.Must(err)
	bars := read(b, chromedp.Evaluate[int](`document.querySelectorAll("svg")[2].children.length`))
	if bars != len(cycles) {
		b.Errorf("%d cycles have %d bars", len(cycles), bars)
	}
}

// checkRepairStays presses Verify on a page from before a colleague asked for a repair.
func checkRepairStays(b browser, s *site, f *fleettest.Fleet) {
	b.open(s, "/nodes/b", "Verify")
	s.newClient().as("ben", office.RoleOperator).post("/nodes/b", "do", "repair").has("repairing")
	b.load(press("[value=verify]"), "a repair is under way")
	f.Settle(3)
	b.open(s, "/nodes/b", "0 rows differed")
}

func checkReleases(b browser, s *site, f *fleettest.Fleet) {
	b.open(s, "/?q=a", protocol.Release())
	b.lacks("behind Satchel")
	f.HQ.Write(`UPDATE satchel_incarnations SET data = replace(data, '"Format":2', '"Format":1')
		WHERE node = (SELECT id FROM satchel_nodes WHERE name = 'c')`)
	b.open(s, "/", "1 behind Satchel")
	b.load(press(`[href="/?show=behind"]`), "format\u00a01 behind")
	b.expectNodes("c")
}

func checkResume(b browser, s *site, f *fleettest.Fleet) {
	f.Node("a").Write("UPDATE shop SET phone = 'waited' WHERE id = 12")
	f.Sync("a")
	b.open(s, "/nodes/a", "Pause")
	b.load(press("[value=pause]"), "Paused a")
	var cycles atomic.Int32
	_, stop := f.Serve(office.ServeOptions{OnCycle: func(office.Cycle, error) { cycles.Add(1) }})
	defer stop()
	f.Await("the cycles that the waiting file starts", func() bool { return cycles.Load() >= 2 })
	b.load(press("[value=resume]"), "Resumed a")
	f.Await("its work", func() bool { return f.HQ.Text("SELECT phone FROM shop WHERE id = 12") == "waited" })
}

func checkRevoked(b browser, s *site, f *fleettest.Fleet) {
	status, err := f.Hub.Status(b.Context())
	f.Must(err)
	f.Must(f.Hub.Nodes.Revoke(b.Context(), "a"))
	b.open(s, "/nodes/a", status.Nodes[0].LastContact.Local().Format(time.DateTime))
	b.has("revoked")
	b.checkLayout("revoked")
}

func TestAKeyIsLookedUpAsARejectPrintsIt(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		b := newTab(t)
		blob := map[fleettest.Engine]string{fleettest.SQLite: "BLOB", fleettest.Postgres: "bytea"}[engine]
		f := fleettest.New(t, engine, "CREATE TABLE part (id "+blob+", label TEXT, n INTEGER, PRIMARY KEY (id, label))",
			"tables: {part: {send: all, check: n > 0}}")
		a := f.Add("a")
		a.Write("INSERT INTO part VALUES (x'00ff', 'a, b', 1)")
		f.Settle(2)
		a.Write("UPDATE part SET n = 0")
		f.Settle(1)
		s := serve(f)
		b.signIn(s)
		b.open(s, "/rejects/1", "(x'00ff', 'a, b')")
		b.open(s, "/explain", "Who holds this row")
		for _, key := range []string{"(x'00ff', 'a, b')", "x'00ff',a, b"} {
			b.do(enter("[name=key]", key))
			b.load(press("main button"), "is held by a")
		}
	})
}
