package console

import (
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// invited returns a fleet with tickets for the nodes n1 to n60. Node N has the region r(N mod 20).
func invited(t *testing.T, engine fleettest.Engine) *fleettest.Fleet {
	f := fleettest.New(t, engine,
		"CREATE TABLE shop (id INTEGER PRIMARY KEY, region TEXT); INSERT INTO shop VALUES (1, 'far north')",
		"tables: {shop: {send: {param: region, by: region}}}")
	var nodes []office.NewNode
	for n := 1; n <= 60; n++ {
		nodes = append(nodes, office.NewNode{
			Name: fmt.Sprint("n", n), Params: office.Params{"region": {fmt.Sprint("r", n%20)}},
		})
	}
	_, err := f.Hub.Nodes.IssueTicketsEach(t.Context(), time.Hour, nodes)
	f.Must(err)
	return f
}

func (b browser) expectNodes(want ...string) {
	b.Helper()
	const names = `[...document.querySelectorAll("td.lead a.node")].map(a => a.innerText)`
	got := read(b, chromedp.Evaluate[[]string](names))
	if !slices.Equal(got, want) {
		b.Fatalf("the page lists %q, want %q", got, want)
	}
}

func (b browser) findNodes(query string, want ...string) {
	b.Helper()
	b.do(enter("[type=search]", query))
	b.load(press("#nodes button"), "Fleet")
	b.expectNodes(want...)
}

func TestASelectionOfNodesIsExactlyWhatWasShown(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		ana, ben, f := newTab(t), newTab(t), invited(t, engine)
		s := serve(f)
		ana.signInAs(s, "ana", office.RoleAdmin)
		ben.signInAs(s, "ben", office.RoleAdmin)
		ana.findNodes("n1", "n1")
		ana.findNodes("n6*", "n6", "n60")
		ana.findNodes("region=r")
		ana.findNodes("region=r1", "n1", "n21", "n41")
		ana.do(enter("[name=do]", "revoke"))
		ana.load(press("[value=all]"), "Revoke 3 nodes?")
		ana.checkLayout("revoke")

		// Meanwhile a colleague moves one of them out of the region, and another node into it.
		ben.open(s, "/selection?do=set&node=n21", "Set parameters of n21?")
		ben.do(enter("textarea", "region = far north\nregoin=x"))
		ben.load(press("#confirm"), `No rule reads the parameter "regoin"`)
		ben.checkLayout("parameters")
		ben.do(enter("textarea", "region = far north"))
		ben.load(press("#confirm"), "Set parameters of n21?")
		ben.load(press("#confirm"), "Set the parameters of n21")
		ben.load(press(`.params a[href*="north"]`), "Fleet")
		ben.expectNodes("n21")
		f.Must(f.Hub.Nodes.SetParams(t.Context(), "n2", office.Params{"region": {"r1"}}))

		ana.load(press("#confirm"), "some of these nodes have changed since your preview")
		ana.has("region=far north")
		f.HQ.Expect("SELECT name FROM satchel_nodes WHERE state = 'revoked'")
		ana.load(press("#confirm"), "Revoked 3 nodes")
		f.HQ.Expect("SELECT name FROM satchel_nodes WHERE state = 'revoked' ORDER BY 1", "n1", "n21", "n41")

		// Ticks last from page to page.
		ben.open(s, "/", "1–50 of 60")
		ben.do(press(`[value=n10]`))
		ben.load(press(`[name=page]`), "51–60 of 60")
		ben.do(press(`[value=n9]`))
		ben.load(press("[value=ticked]"), "Pause 2 nodes?")
		ben.load(press("#confirm"), "Paused 2 nodes")
		f.HQ.Expect("SELECT name FROM satchel_nodes WHERE state = 'paused' ORDER BY 1", "n10", "n9")
		expectAudit(f, "ben: node set region=far north n21", "ana: node revoke n1 n21 n41", "ben: node pause n10 n9")
	})
}

func TestTicketsFromASpreadsheetJoinAndExpire(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		b, f := newTab(t), invited(t, engine)
		s, file := serve(f), filepath.Join(f.Dir, "vans.csv")
		f.Must(os.WriteFile(file, []byte("\ufeffName;Region\r\n;\r\nvan-1;far north\r\nvan-2;\r\n"), 0o600))
		b.signIn(s)
		b.load(press(`[href="/enrol"]`), "Enrol nodes")
		b.do(enter("[name=names]", "../up"), enter("[name=expires]", "2h"))
		b.load(press("main button"), "cannot name a node")
		b.checkLayout("enrol")
		b.do(enter("[name=names]", "van-3"), chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
		b.load(press("main button"), "3 tickets")
		b.has(`Without the parameter "region", van-2 and 1 more get no rows`)
		b.checkLayout("tickets")
		dataURL := read(b, chromedp.Evaluate[string](`document.querySelector("[download]").href`))
		_, encoded, _ := strings.Cut(dataURL, ",")
		rows, err := csv.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))).ReadAll()
		f.Must(err)
		b.has(rows[1][1])

		via, _ := f.Serve(office.ServeOptions{})
		options := client.JoinOptions{SyncOptions: client.SyncOptions{Via: via}}
		joined, err := client.Join(t.Context(), rows[1][1], f.Node("van-1").Address, options)
		f.Must(err)
		f.Must(joined.Close())
		f.Node("van-1").Expect("SELECT region FROM shop", "far north")
		log := strings.Join(auditOf(f), "\n")
		if strings.Contains(log, rows[1][1]) || !strings.Contains(log, "van-1 region=far north") {
			t.Errorf("the audit log has %s", log)
		}

		b.open(s, "/nodes/van-2", "works until")
		f.Pass(3 * time.Hour)
		b.open(s, "/?show=expired&q=van-*", "ticket expired")
		b.expectNodes("van-2", "van-3")
		b.open(s, "/nodes/n1", "It needs a new one")
		b.checkLayout("expired")
		b.load(press(`[href^="/enrol"]`), "Enrol nodes")
		b.load(press("main button"), "1 ticket")
		b.open(s, "/nodes/n1", "works until")
		b.has("region = r1")
	})
}
