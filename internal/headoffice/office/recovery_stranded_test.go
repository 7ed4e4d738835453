package office_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const (
	sentVisits = "SELECT id FROM visit WHERE note = 'sent' ORDER BY id"
	pastRetain = 31 * 24 * time.Hour
)

// sendVisits has node a send each of some visits in a file of its own.
func sendVisits(f *fleettest.Fleet, ids ...int) {
	for _, id := range ids {
		f.Node("a").Write(fmt.Sprintf("INSERT INTO visit VALUES (%d, 11, 'sent')", id))
		f.Sync("a")
	}
}

// loseFirstFile leaves the visits 2 and 3 waiting for the file with visit 1.
func loseFirstFile(f *fleettest.Fleet) {
	sendVisits(f, 1, 2, 3)
	first, err := filepath.Glob(filepath.Join(f.Mailbox(), "up", "a.*.0000000001.*"))
	f.Must(err)
	f.Must(os.Remove(first[0]))
	f.Cycle()
}

func TestFilesBehindALostOneBecomeRejectsWhenTheNodeIsRestored(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		cloneNode(f, "a", "backup")
		loseFirstFile(f)
		cloneNode(f, "backup", "a")
		sendVisits(f, 4)
		f.Settle(4)
		expectNoStall(f)
		f.HQ.Expect(sentVisits, "4")
		for _, r := range f.Expect("a open fork", "a open fork") {
			retryWith(f, r.ID, rejects.Correction{Approve: true})
		}
		f.Settle(2)
		f.Converged()
		f.HQ.Expect(sentVisits, "2", "3", "4")
	})
}

func TestStrandedWorkThatComesAgainIsAppliedOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		cloneNode(f, "a", "copy")
		loseFirstFile(f)
		f.Node("copy").Write("INSERT INTO visit VALUES (4, 11, 'of the copy')")
		for range 4 {
			f.Sync("copy")
			f.Cycle()
		}
		retryWith(f, f.Expect("a open fork", "a open fork")[1].ID, rejects.Correction{Approve: true})
		f.HQ.Expect(sentVisits, "3")

		f.Settle(4)
		expectNoStall(f)
		f.HQ.Expect(sentVisits, "1", "2", "3")
		f.Expect("a open fork") // for visit 3, which an operator has applied
		discardAll(f)
		f.Settle(2)
		f.Converged()
	})
}

func TestFilesBehindALostOneBecomeRejectsOnceTheirChainIsAbandoned(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	cloneNode(f, "a", "backup")
	f.HQ.Write("UPDATE shop SET phone = 'new' WHERE id = 11")
	f.Settle(2)
	loseFirstFile(f)
	cloneNode(f, "backup", "a")
	f.Settle(3)
	expectStalled(f, "a", "their work becomes fork rejects after `retain`")
	f.Pass(pastRetain)
	f.Settle(2)
	f.Expect("a open fork", "a open fork")
	expectNoStall(f)
}

func TestFilesOfASilentNodeWaitUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	loseFirstFile(f)
	f.Pass(pastRetain)
	f.Cycle()
	expectStalled(f, "a", "its file 1 has not arrived")
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	f.Cycle()
	f.Expect("a open denied", "a open denied")
}

func TestAFileBehindAThinOneIsKeptWhenTheBackupHasOnlyTheThinOne(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	insertWord(f.Node("a"), body, "word")
	f.Sync("a")
	cloneNode(f, "a", "backup")
	f.Node("a").Write("INSERT INTO essay VALUES (9, 'ours', 'Later', '')")
	f.Sync("a")
	f.HQ.Write("UPDATE essay SET body = 'gone'")
	loseCopies(f)
	f.Cycle()
	cloneNode(f, "backup", "a")
	f.Node("a").Write("INSERT INTO essay VALUES (3, 'ours', 'Restored', '')")
	f.Settle(6)
	expectNoStall(f)
	// The two second files are tried in the order of their random names, so essay 9 may be applied or rejected.
	for _, r := range f.Rejects() {
		if r.Kind == rejects.Fork {
			retryWith(f, r.ID, rejects.Correction{Approve: true})
		}
	}
	f.Expect("a open conflict")
	f.HQ.Expect("SELECT id FROM essay ORDER BY id", "1", "3", "9")
}

// workFilesOfA returns the paths of node a's files in the mailbox, without its notes.
func workFilesOfA(f *fleettest.Fleet) []string {
	paths, err := filepath.Glob(filepath.Join(f.Mailbox(), "up", "a.*.000000000[1-9].*"))
	f.Must(err)
	return paths
}

// holdBackUploads takes node a's files out of the mailbox, and returns the function that delivers copies of them.
func holdBackUploads(f *fleettest.Fleet) (deliver func()) {
	aside := f.T.TempDir()
	for _, path := range workFilesOfA(f) {
		f.Must(os.Rename(path, filepath.Join(aside, filepath.Base(path))))
	}
	return func() { f.Must(os.CopyFS(filepath.Join(f.Mailbox(), "up"), os.DirFS(aside))) }
}

func approveAll(f *fleettest.Fleet, open ...string) {
	for _, r := range f.Expect(open...) {
		retryWith(f, r.ID, rejects.Correction{Approve: true})
	}
}

func expectNoRejectEver(f *fleettest.Fleet) {
	all, err := f.Hub.Rejects.List(f.T.Context(), rejects.Filter{Closed: true})
	f.Must(err)
	if left := workFilesOfA(f); len(all) > 0 || len(left) > 0 {
		f.T.Errorf("the rejects are %v, and the mailbox has %v", all, left)
	}
}

func TestFilesThatARestoredNodeHasOvertakenBecomeRejects(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		cloneNode(f, "a", "backup")
		sendVisits(f, 1, 2, 3)
		deliver := holdBackUploads(f)
		cloneNode(f, "backup", "a")
		sendVisits(f, 4)
		f.Cycle()
		deliver()
		f.Settle(5)
		expectNoStall(f)
		f.HQ.Expect(sentVisits, "4")
		approveAll(f, "a open fork", "a open fork", "a open fork")
		deliver()
		f.Settle(4)
		f.Expect()
		f.HQ.Expect(sentVisits, "1", "2", "3", "4")
	})
}

func TestARestoredNodesOwnStrandedFileMakesNoReject(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	cloneNode(f, "a", "backup")
	sendVisits(f, 1)
	f.Settle(2)
	cloneNode(f, "backup", "a")
	sendVisits(f, 2)
	f.Cycle()
	f.Settle(5)
	f.HQ.Expect(sentVisits, "1", "2")
	expectNoRejectEver(f)
}

func TestDeliveredWorkOutlivesARestoreAndANewKey(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	sendVisits(f, 1)
	cloneNode(f, "a", "backup")
	sendVisits(f, 2, 3)
	ticket := endKeyOfA(f)
	f.Cycle()
	cloneNode(f, "backup", "a")
	f.Must(redeemAt(f, ticket, "a"))
	f.Settle(4)
	expectNoStall(f)
	f.HQ.Expect(sentVisits, "1")
	approveAll(f, "a open fork", "a open fork")
	f.HQ.Expect(sentVisits, "1", "2", "3")
}

func TestDeliveredWorkOutlivesANewKeyThatIsNeverFetched(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	sendVisits(f, 1)
	endKeyOfA(f)
	f.Cycle()
	f.Expect()
	f.Pass(pastRetain)
	f.Cycle()
	f.Expect("a open fork")
}

func TestAStrandedRunOfARequestThatWasRunAgainIsNoReject(t *testing.T) {
	t.Parallel()
	f := lending(t, fleettest.SQLite, lendingRules+lendingRequests)
	cloneNode(f, "a", "backup")
	_, err := f.Hub.Nodes.Request(t.Context(), "a", "remind", map[string]any{"note": "once"})
	f.Must(err)
	f.Cycle()
	f.Sync("a")
	f.Node("a").Write("INSERT INTO loan VALUES (1, 1, 'after the request')")
	f.Sync("a")
	deliver := holdBackUploads(f)
	cloneNode(f, "backup", "a")
	f.Settle(1)
	deliver()
	f.Settle(5)
	approveAll(f, "a open fork")
	f.HQ.Expect("SELECT note FROM loan ORDER BY note", "after the request", "once")
}
