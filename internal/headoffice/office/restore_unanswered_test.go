package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const allMemos = "SELECT id, body, mark FROM memo"

// unansweredMemo has node b insert a row, which the hub applies after a backup. The node gets no verdict.
func unansweredMemo(t *testing.T, engine fleettest.Engine) (f *fleettest.Fleet, restore func()) {
	f = fleettest.New(t, engine, "CREATE TABLE memo (id TEXT PRIMARY KEY NOT NULL, body TEXT, mark TEXT)",
		"tables: {memo: {send: all}}")
	f.Add("a")
	f.Add("b")
	f.Settle(1)
	backup := takeBackup(f)
	f.Node("b").Write("INSERT INTO memo VALUES ('m', 'by b', 'new')")
	f.Sync("b")
	f.Cycle()
	return f, func() { restoreFrom(f, backup) }
}

func TestALostEditSurvivesTheResentInsertOfItsRow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, restore := unansweredMemo(t, engine)
		f.HQ.Write("UPDATE memo SET mark = 'checked'")
		f.Cycle()
		f.Sync("a")
		restore()
		f.Cycle()
		f.Settle(4)
		expectRows(f, "update memo m")
		if r := f.Rejects()[0]; r.Cause != rejects.CauseMayHaveSurvived {
			t.Errorf("the cause is %q, which needs no approval", r.Cause)
		}
		approveAll(f, "a open conflict")
		f.Settle(2)
		f.HQ.Expect(allMemos, "m|by b|checked")
		f.Node("a").Expect(allMemos, "m|by b|checked")
	})
}

func TestANodesLaterEditOfItsUnansweredInsertIsNoLoss(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, restore := unansweredMemo(t, engine)
		f.Sync("a")
		f.Node("b").Write("UPDATE memo SET body = 'corrected'")
		restore()
		f.Cycle()
		f.Settle(4)
		f.Expect()
		f.HQ.Expect(allMemos, "m|corrected|new")
	})
}
