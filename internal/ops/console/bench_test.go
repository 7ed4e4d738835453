package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// largeFleet has 10,000 nodes in 100 regions, with a file waiting for each, and 10,000 open rejects from ten of them.
func largeFleet(b *testing.B, engine fleettest.Engine) *fleettest.Fleet {
	f := fleettest.New(b, engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, region TEXT)",
		"tables: {t: {send: [{where: n = 1}, {param: region, by: region}], check: n > 0}}")
	nodes := make([]office.NewNode, 10_000)
	for i := range nodes {
		nodes[i] = office.NewNode{Name: fmt.Sprint("n", i), Params: office.Params{"region": {fmt.Sprint("r", i%100)}}}
	}
	_, err := f.Hub.Nodes.AddEach(b.Context(), f.Dir, nodes)
	f.Must(err)
	for i, n := range nodes[:10] {
		var script strings.Builder
		for id := range 1000 {
			const sale = "BEGIN; %s; INSERT INTO t VALUES (%d, 0, 'r%d'); COMMIT;"
			fmt.Fprintf(&script, sale, labelled("sale"), 1000*(i+1)+id, i)
		}
		f.Node(n.Name).Script(script.String())
		f.Sync(n.Name)
	}
	f.HQ.Write("INSERT INTO t VALUES (1, 1, NULL)")
	f.Cycle()
	return f
}

func BenchmarkFleetPages(b *testing.B) {
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		b.Run(string(engine), func(b *testing.B) {
			s := signedIn(largeFleet(b, engine))
			s.get("/").has("10,000 nodes", "10,000 rejects are open")
			for _, page := range [][2]string{
				{"fleet", "/"}, {"search", "/?q=region=r1"}, {"node", "/nodes/n1"},
				{"selection", "/selection?do=pause&of=all"},
				{"row", "/explain?table=t&key=1"}, {"lists", "/lists"}, {"cycles", "/cycles"},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						s.get(page[1]).is(http.StatusOK)
					}
				})
			}
		})
	}
}
