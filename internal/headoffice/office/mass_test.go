package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// A cycle routes a few thousand rows at a time. Nothing about the outcome may show where one lot ends.
func TestMassChangesAreRoutedAndJudgedWhole(t *testing.T) {
	const insertVisits = `INSERT INTO visit
		WITH RECURSIVE n (i) AS (SELECT 100000 UNION ALL SELECT i + 1 FROM n WHERE i < 109000)
		SELECT i, 11, 'mass' FROM n`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write(insertVisits)
		f.Settle(1)
		f.Converged()

		f.Node("a").Write("UPDATE visit SET note = 'mine' WHERE id = 108998")
		f.HQ.Write("DELETE FROM visit WHERE id >= 100000 AND id % 3 = 0")
		f.HQ.Write("UPDATE visit SET note = 'theirs', shop_id = 21 WHERE id >= 100000 AND id % 3 = 2")
		f.Cycle()
		f.Settle(1)
		f.Converged()
		if found := f.Rejects(); len(found) != 1 || found[0].Kind != "conflict" {
			t.Errorf("rejects are %+v", found)
		}
		const notes = "SELECT note, count(*) FROM visit WHERE id >= 100000 GROUP BY 1"
		f.Node("a").Expect(notes, "mass|3001")
		f.Node("b").Expect(notes, "theirs|3000")
	})
}
