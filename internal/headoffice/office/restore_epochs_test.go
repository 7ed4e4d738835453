package office_test

import (
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// loseTwoEpochs restores one backup twice. Both nodes have what first does, and only node a has what second does.
func loseTwoEpochs(f *fleettest.Fleet, first, second func()) {
	backup := takeBackup(f)
	first()
	f.Settle(2)
	restoreFrom(f, backup)
	settleWithoutB(f)
	second()
	settleWithoutB(f)
	f.Must(os.RemoveAll(f.Mailbox())) // so that b never hears of the epoch in between
	restoreFrom(f, backup)
	f.Settle(5)
}

const firstReader = "SELECT name, town, fines FROM reader WHERE id = 1"

func TestACopyFromBetweenTwoRestoresHidesNoEarlierLoss(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := lending(t, engine, lendingWithSums)
		first := func() {
			fine(f.HQ, 50)
			fine(f.Node("b"), 5)
		}
		loseTwoEpochs(f, first, func() {})
		expectRows(f, "update reader 1")
		bringAllBack(f)
		f.Settle(2)
		f.Expect()
		f.HQ.Expect(firstReader, "Ines|Leeds|55")
	})
}

func TestTheChangesOfTwoLostEpochsComeBackTogether(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	loseTwoEpochs(f,
		func() { f.HQ.Write("UPDATE reader SET name = 'first', town = 'first', fines = 50 WHERE id = 1") },
		func() { f.HQ.Write("UPDATE reader SET town = 'second' WHERE id = 1") })
	expectRows(f, "update reader 1")
	bringAllBack(f)
	f.Settle(2)
	f.Expect()
	f.HQ.Expect(firstReader, "first|second|50")
}

func TestAnAdditionThatWasBroughtBackAndLostAgainCountsOnce(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	loseTwoEpochs(f, func() { fine(f.HQ, 50) }, func() { bringAllBack(f) })
	bringAllBack(f)
	f.HQ.Expect(firstReader, "Ines|Leeds|50")
}

func TestAdditionsOfTwoLostEpochsLeaveADoubt(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingWithSums)
	loseTwoEpochs(f, func() { fine(f.HQ, 50) }, func() { fine(f.HQ, 30) })
	r := f.Expect("a open conflict")[0]
	if r.Cause != rejects.CauseMayHaveSurvived || !strings.Contains(r.Message, "it should be 30 if") {
		t.Errorf("the reject says %q", r.Message)
	}
	retryWith(f, r.ID, rejects.Correction{Approve: true})
	f.HQ.Expect(firstReader, "Ines|Leeds|80")
}

func TestALostChangeOfCaseInAKeyComesBack(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE tag (code TEXT PRIMARY KEY COLLATE NOCASE, uses INTEGER);
		INSERT INTO tag VALUES ('abc', 1), ('def', 1), ('ghi', 1), ('jkl', 1)`, "tables: {tag: {send: all}}")
	a := f.Add("a")
	backup := takeBackup(f)
	f.HQ.Write("UPDATE tag SET code = upper(code) WHERE code <> 'jkl'", "UPDATE tag SET uses = 2 WHERE code = 'def'")
	a.Write("UPDATE tag SET code = 'JKL' WHERE code = 'jkl'")
	f.Settle(2)
	restoreFrom(f, backup)
	f.HQ.Write("UPDATE tag SET code = 'Ghi' WHERE code = 'ghi'")
	f.Settle(4)
	expectRows(f, "update tag ABC", "update tag DEF")
	bringAllBack(f)
	f.Settle(2)
	for _, db := range []*fleettest.DB{f.HQ, a} {
		db.Expect("SELECT code, uses FROM tag ORDER BY code", "ABC|1", "DEF|2", "Ghi|1", "JKL|1")
	}
}
