package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// The triggers of format 1 log a stranger under a reused key as they do a reload.
func TestALogOfFormat1ProvesNoRowTheSame(t *testing.T) {
	const visits = "SELECT count(*) FROM visit WHERE note = 'late'"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		shop := f.Node("busy").Text("SELECT min(id) FROM shop")
		region := f.HQ.Text("SELECT region_id FROM shop WHERE id = " + shop)
		f.HQ.Write("DELETE FROM shop WHERE id = "+shop,
			"INSERT INTO shop (id, region_id, name) VALUES ("+shop+", "+region+", 'stranger')")
		f.Load(rules)
		f.Names = []string{"busy"}
		f.Node("busy").Write("INSERT INTO satchel_begin VALUES ('late')",
			"INSERT INTO visit (id, shop_id, note) VALUES (2000000000, "+shop+", 'late')")
		f.Settle(2)
		f.HQ.Expect(visits, "0")
		for _, r := range f.Rejects() {
			if r.Label == "late" && strings.Contains(r.Message, "history cannot tell") {
				return
			}
		}
		t.Errorf("the rejects are %+v", f.Rejects())
	})
}
