package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func (r reply) lists(pattern string, want ...string) {
	r.Helper()
	if !slices.Equal(r.all(pattern), want) {
		r.Fatalf("%s lists %q, want %q", r.Request.URL, r.all(pattern), want)
	}
}

const (
	nodeCell   = `"lead whole"><a class="node" href="/nodes/(.*?)"`
	rejectCell = `"lead"><a href="/rejects/(\d+)"`
)

func TestTheFleetPutsTheLongestSilenceFirst(t *testing.T) {
	f := weekOldFleet(t)
	s := signedIn(f)
	s.get("/").has("2 nodes have not called in", "5 rejects are open, and 1 held").
		lists(nodeCell, "van-07", "van-06", "van-01", "van-02", "van-03", "van-04", "van-05")
	s.get("/?q=+depot=north+VAN-*").lists(nodeCell, "van-07", "van-01", "van-04")
	s.get("/?show=overdue&page=99").lists(nodeCell, "van-07", "van-06")
	s.get("/nodes/van-07").has("It is overdue")
	s.post("/nodes/van-07", "do", "pause").has("paused", "Resume")
	s.get("/?show=overdue").lists(nodeCell, "van-06")
	s.post("/nodes/van-07", "do", "resume").has("It is overdue")
	s.post("/nodes/van-07", "do", "refresh").has("refreshing")
	s.post("/nodes/van-06", "do", "verify").has("under way")
	f.Settle(4)
	s.get("/nodes/van-06").has("0 rows differed")
	s.get("/").has("No node is overdue")
	f.HQ.Script("ALTER TABLE shop RENAME COLUMN phone TO mobile")
	s.get("/").has("Cycles have stopped", "satchel hub setup")
}

// confirm posts the fields of a trial's page that a confirmation needs, and some more.
func (s *site) confirm(trial reply, pairs ...string) reply {
	s.Helper()
	for _, name := range []string{"chosen", "tried", "how", "held"} {
		for _, content := range trial.all(`type="hidden" name="` + name + `" value="(.*?)"`) {
			pairs = append(pairs, name, content)
		}
	}
	return s.post(trial.Request.URL.RequestURI(), pairs...)
}

func TestASelectionIsTriedAndThenSettled(t *testing.T) {
	t.Parallel()
	f := weekOldFleet(t)
	s := signedIn(f)
	settle := func(pairs ...string) reply {
		return s.confirm(s.post("/rejects", append(pairs, "do", "ticked")...), "do", "confirm")
	}
	checks := s.get("/rejects").all(`href="(/rejects\?cause=.*?)"`)[0]
	s.get(checks).lists(rejectCell, "4", "5", "6")
	s.post("/rejects", "how", "discard", "do", "confirm").has("No reject is selected")
	s.post("/rejects", "chosen", "4", "how", "discard", "do", "confirm").has("changed after the trial")
	s.post("/rejects?q=nothing+has+this", "how", "discard", "do", "all").has("No reject is selected")
	s.post(checks, "how", "retry", "do", "all").has("3 would be rejected again", "owed <= credit")
	f.HQ.Write("UPDATE shop SET credit = 1000 WHERE id <> 22")
	trial := s.post(checks, "how", "retry", "do", "all").has("2 would be applied, 1 would be rejected again")
	if len(f.Rejects()) != 6 {
		t.Fatal("a trial has settled something")
	}
	s.confirm(trial, "do", "confirm", "note", "limit raised").has("2 applied, 1 rejected again")
	s.confirm(trial, "do", "confirm").has("1 rejected again, 2 closed already", "applied by operator")
	s.post("/rejects", "id", "4", "how", "retry", "do", "ticked").is(http.StatusUnprocessableEntity).
		has("applied by operator")
	s.get("/rejects/4").has("operator", "limit raised")
	settle("id", "3", "how", "renumber").has("1 applied")
	settle("id", "6", "how", "skip").has("1 discarded")
	s.post("/rejects/1", "try", "discard").has("1 would be discarded, 1 would be moved from held to open")
	settle("id", "1", "how", "discard held").has("2 discarded", "No reject is open or held")
	s.get("/rejects?state=discarded").lists(rejectCell, "6", "2", "1")
}

func TestOneRejectKeepsWhatWasTypedUntilItWorks(t *testing.T) {
	t.Parallel()
	f := weekOldFleet(t)
	s := signedIn(f)
	field := func(column, text, use string, more ...string) []string {
		id := "1." + digest([]byte(column))
		was := s.get("/rejects/1").all(`name="was.` + id + `" value="(.*?)"`)[0]
		return append(more, "try", "retry", "was."+id, was, "text."+id, text, "use."+id, use)
	}
	s.post("/rejects/1", field("owed", "lots", "")...).is(http.StatusUnprocessableEntity).has("holds numbers").
		lists(`value="(lots)"`, "lots")
	s.post("/rejects/1", field("phone", "555", "null")...).has("both a typed value and another choice")
	s.post("/rejects/1", field("phone", "555", "", "skip.1", "on")...).has("both skipped and given a value")
	s.post("/rejects/1", field("phone", "555 0199", "")...).has("1 would be rejected again")
	form := field("phone", "555 0199", "node", "column.1", "name", "value.1", "Mill Stores", "skip.2", "on")
	s.confirm(s.post("/rejects/1", form...), append(form, "confirm", "retry")...).has("1 applied", "left out")
	f.HQ.Expect("SELECT phone, name, (SELECT count(*) FROM visit WHERE id = 700) FROM shop WHERE id = 11",
		"555 0199|Mill Stores|0")
	s.get("/conflicts?lost=on&q=phone").has("555 0100 lost", "555 0199")
	s.get("/conflicts?q=name").has("It left this column alone")
	viewer := s.newClient().as("vera", office.RoleViewer)
	if len(viewer.get("/rejects/3").all(`name="(try|text\..*?)"`)) > 0 {
		t.Error("a viewer is offered a form")
	}
}

func TestASplitIsTriedPartByPart(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)",
		"tables: {t: {send: all, check: n > 0}}")
	// The log's tags date the commits a minute apart.
	f.Add("a").Script(`INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES (2, 0); INSERT INTO t VALUES (3, 1);
		UPDATE satchel_log SET tag = 60000 * id << 32 | (tag & 0xffffffff)`)
	f.Settle(1)
	s := signedIn(f)
	s.get("/rejects/1").has("Take its commits apart")
	trial := s.post("/rejects/1", "try", "split").
		has("2 parts would be applied, 1 part would be rejected", "#1 change 2 a rejected t 2:", "Insert t 3 n is 1")
	s.confirm(trial, "confirm", "split").has("1 split, 2 parts applied, 1 part rejected")
	f.HQ.Expect("SELECT id FROM t ORDER BY id", "1", "3")
	s.get("/rejects/2").has("a part of reject 1")
}

func TestTextFromNodesStaysTextAndHugeValuesDownload(t *testing.T) {
	f := fleettest.New(t, fleettest.SQLite,
		`CREATE TABLE "<x-t>" (a TEXT, b TEXT, "<x-c>" TEXT, body, PRIMARY KEY (a, b))`,
		`tables: {"<x-t>": {send: {param: p, by: a}, merge: {body: hub}}}`)
	f.HQ.Write(`INSERT INTO "<x-t>" VALUES ('<x-a>', 'b, "c"', '', '')`)
	node := f.Add("a", "p=<x-a>")
	huge := strings.Repeat("<x-huge>é", 200_000)
	f.HQ.Write(`UPDATE "<x-t>" SET "<x-c>" = '<x-hub>', body = 1`)
	node.Write(labelled("<x-label>\u202e"), `UPDATE "<x-t>" SET "<x-c>" = '"><x-node>', body = '`+huge+`'`)
	f.Settle(1)
	s := signedIn(f)
	check := func(r reply) reply {
		t.Helper()
		r.is(http.StatusOK)
		if strings.Contains(r.body, "<x-") || strings.Contains(r.body, "\u202e") || len(r.body) > 30_000 {
			t.Errorf("%s has markup from a node, or %d bytes", r.Request.URL, len(r.body))
		}
		return r
	}
	download := func(path string) {
		t.Helper()
		r := s.get(check(s.get(path)).all(`class="download" href="(.*?)"`)[0])
		if r.body != huge || !strings.HasPrefix(r.Header.Get("Content-Disposition"), "attachment") {
			t.Errorf("%s downloads %d bytes as %q", path, len(r.body), r.Header.Get("Content-Disposition"))
		}
	}
	download("/rejects/1")
	for _, path := range []string{"/", "/nodes/a", "/rejects", "/lists", `/explain?table=<x-t>&key=<x-a>,+"b,+""c"""`} {
		check(s.get(path)).has("<x-")
	}
	trial := check(s.post("/rejects/1", "try", "hub")).has("<x-hub>")
	check(s.confirm(trial, "confirm", "retry", "prefer", "hub", "note", "<x-note>")).has("1 applied", "<x-note>")
	download("/conflicts")
}

func TestListsAreShownAsEachCycleFrozeThem(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("INSERT INTO cover VALUES ('b', 11)")
		covered := f.Cycle().Number
		s := signedIn(f)
		s.get("/explain?table=visit&key=110").
			has("visit 110 goes to a, b", "{list: covers, by: id} with id = 11 gives it to b")
		f.HQ.Write("DELETE FROM cover")
		f.Cycle()
		s.get("/lists?list=covers").has("No entry matches")
		s.get(fmt.Sprint("/lists?list=covers&cycle=", covered)).has("covers b 11")
		for _, path := range []string{
			"/lists?cycle=99", "/lists?cycle=x",
			"/rejects/x", "/rejects/99", "/rejects?node=%ff%00",
			"/explain?table=visit&key=%ff", "/explain?table=none&key=1",
			"/nodes/%00", "/nothing", "/cycles?download=0",
		} {
			if r := s.get(path); r.StatusCode/100 != 4 || len(r.all(`role="(alert)"`)) != 1 {
				t.Errorf("%s gives %d: %s", path, r.StatusCode, r.words())
			}
		}
	})
}

func TestChartsGiveEachCycleABar(t *testing.T) {
	start := time.Unix(0, 0)
	c := newCharts()[0]
	c.draw([]office.Cycle{
		{At: start.Add(time.Hour), Changes: 1},
		{At: start.Add(time.Second), Changes: 100},
		{At: start, Changes: 200, Rows: 700},
	})
	var got []string
	for _, b := range c.Bars {
		got = append(got, fmt.Sprint(b.Class, " ", b.X, b.Y, b.Height))
	}
	want := []string{"up 1 78 22", "down 1 0 78", "up 81 89 11", "up 161 99 1"}
	if !slices.Equal(got, want) || c.Top != "900" || c.Legend[0].Title != "301 up" {
		t.Errorf("bars %q up to %s, legend %v", got, c.Top, c.Legend)
	}
}

func TestLongListsHavePages(t *testing.T) {
	s := signedIn(crowdedFleet(t, 60, 120))
	s.get("/").has("1–50 of 60").lists(`name="page" value="(.*?)">Next`, "2")
	if got := s.get("/?page=2").has("51–60 of 60").all(nodeCell); len(got) != 10 {
		t.Errorf("the last page has %q", got)
	}
	s.get("/rejects?page=3").has("101–120 of 120")
	s.post("/rejects", "do", "all", "how", "discard").has("120 would be discarded", "And 20 more")
}

// crowdedFleet returns a fleet whose nodes have all called, and whose first ten have made some rejects.
func crowdedFleet(t testing.TB, nodes, rejects int) *fleettest.Fleet {
	return crowdedFleetOn(t, fleettest.SQLite, nodes, rejects)
}

func crowdedFleetOn(t testing.TB, engine fleettest.Engine, nodes, rejects int) *fleettest.Fleet {
	f := fleettest.New(t, engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)",
		"tables: {t: {send: all, check: n > 0}}")
	for i := range nodes {
		f.Names = append(f.Names, fmt.Sprintf("n%04d", i))
	}
	_, err := f.Hub.Nodes.Add(t.Context(), f.Dir, office.Params{"depot": {"north"}}, f.Names...)
	f.Must(err)
	for i, name := range f.Names[:10] {
		var script strings.Builder
		for id := range rejects / 10 {
			fmt.Fprintf(&script, "BEGIN; %s; INSERT INTO t VALUES (%d, 0); COMMIT;", labelled("sale"), i*rejects+id)
		}
		f.Node(name).Script(script.String())
	}
	f.Sync()
	f.Cycle()
	return f
}

func BenchmarkRejectPages(b *testing.B) {
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		b.Run(string(engine), func(b *testing.B) {
			benchmarkRejectPages(b, signedIn(crowdedFleetOn(b, engine, 10, 10_000)))
		})
	}
}

func benchmarkRejectPages(b *testing.B, s *site) {
	measure := func(name string, load func() reply) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				load().is(http.StatusOK)
			}
		})
	}
	s.get("/rejects").has("10,000 rejects")
	for _, page := range [][2]string{{"rejects", "/rejects"}, {"search", "/rejects?q=t+3"}, {"reject", "/rejects/1"}} {
		measure(page[0], func() reply { return s.get(page[1]) })
	}
	measure("trial of one", func() reply { return s.post("/rejects/1", "try", "retry") })
	measure("trial of all", func() reply { return s.post("/rejects", "do", "all", "how", "retry") })
}
