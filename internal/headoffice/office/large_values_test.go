package office_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

const (
	essaySchema = `CREATE TABLE essay (id INTEGER PRIMARY KEY, owner TEXT, title TEXT, body TEXT)`
	essayRules  = "tables:\n  essay: {send: {param: owner, by: owner}}"
	// essaySize is the size of an essay's body, and fewBytes bounds what a small edit of it may cost.
	essaySize = 200_000
	fewBytes  = essaySize / 10
)

// essayText returns a text that compresses only by half.
func essayText(seed byte) string {
	content := make([]byte, essaySize/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content) // it never fails
	return fmt.Sprintf("%x", content)
}

// essays returns a fleet in which the nodes a and b hold essay 1, and the body of that essay.
func essays(t *testing.T, engine fleettest.Engine) (*fleettest.Fleet, string) {
	t.Helper()
	f := fleettest.New(t, engine, essaySchema, essayRules)
	f.Add("a", "owner=ours")
	f.Add("b", "owner=ours")
	body := essayText(1)
	f.HQ.Write("INSERT INTO essay VALUES (1, 'ours', 'Tides', '" + body + "')")
	f.Settle(1)
	return f, body
}

// insertWord puts a word into the body of essay 1 at a site, and returns the given body with the same edit.
func insertWord(db *fleettest.DB, body, word string) string {
	db.Write("UPDATE essay SET body = substr(body, 1, 777) || '" + word + "' || substr(body, 778) WHERE id = 1")
	return body[:777] + word + body[777:]
}

func expectBody(f *fleettest.Fleet, body string, sites ...*fleettest.DB) {
	f.T.Helper()
	for _, db := range sites {
		if got := db.Text("SELECT body FROM essay WHERE id = 1"); got != body {
			f.T.Fatalf("%s has a body of %d bytes, %x; want %d bytes, %x",
				db.Address, len(got), sha256.Sum256([]byte(got)), len(body), sha256.Sum256([]byte(body)))
		}
	}
}

// bytesInMailbox adds up the files in some of the mailbox's folders.
func bytesInMailbox(f *fleettest.Fleet, folders ...string) (size int64) {
	f.T.Helper()
	for _, folder := range folders {
		_ = filepath.Walk(filepath.Join(f.Mailbox(), folder), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() { // a folder may be missing
				size += info.Size()
			}
			return nil
		})
	}
	return size
}

func retryWith(f *fleettest.Fleet, id int64, correction rejects.Correction) {
	f.T.Helper()
	_, err := f.Hub.Rejects.Settle(f.T.Context(), byID(id), office.Order{Correction: correction})
	f.Must(err)
}

func expectFewBytes(f *fleettest.Fleet, folders ...string) {
	f.T.Helper()
	if size := bytesInMailbox(f, folders...); size == 0 || size > fewBytes {
		f.T.Fatalf("%s: %d bytes, want at most %d", folders, size, fewBytes)
	}
}

func TestOnlyTheEditsOfALargeValueGoUp(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		a := f.Node("a")
		for _, word := range []string{"one", "two", "three"} {
			body = insertWord(a, body, word)
			body = insertWord(a, body, word)
			a.Write("UPDATE essay SET title = '" + word + "'")
			f.Sync("a")
		}
		if size := bytesInMailbox(f, "up"); size > 2*fewBytes {
			t.Fatalf("six edits take %d bytes", size)
		}
		f.Cycle()
		expectBody(f, body, f.HQ)
		f.Settle(1)
		expectBody(f, body, a, f.Node("b"))

		a.Write("DELETE FROM essay")
		f.Sync("a")
		expectFewBytes(f, "up")
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT id FROM essay")
		if _, err := os.Stat(a.Address + "-thin"); err == nil {
			t.Error("the thin copies are still there")
		}
	})
}

// loseCopies leaves the hub without the bases for patches, as a restore may.
func loseCopies(f *fleettest.Fleet) { f.HQ.Write("DELETE FROM satchel_pieces") }

func TestAClashOnALargeValueDelaysNothing(t *testing.T) {
	clashes := map[string][]string{
		"update": {"UPDATE essay SET body = 'gone'"},
		"delete": {"DELETE FROM essay"},
		"move":   {"UPDATE essay SET body = 'gone', owner = 'theirs'"},
	}
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for name, clash := range clashes {
			f := fleettest.New(t, engine, essaySchema, essayRules)
			f.HQ.Write("INSERT INTO essay VALUES (1, 'ours', 'Tides', '" + essayText(1) + "')")
			f.Cycle()
			f.Add("a", "owner=ours") // the value is in the node's first database, and in no file
			a := f.Node("a")
			insertWord(a, essayText(1), name)
			f.Sync("a")
			a.Write("INSERT INTO essay VALUES (2, 'ours', 'Knots', 'short')")
			f.Sync("a")
			expectFewBytes(f, "up")
			f.HQ.Write(clash...)
			_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Distribute})
			f.Must(err)
			f.Cycle()
			expectNoStall(f)
			f.HQ.Expect("SELECT title FROM essay WHERE id = 2", "Knots")
			if open := f.Rejects(); len(open) != 1 || strings.Contains(open[0].Message, "NULL") {
				t.Errorf("%s: the rejects are %+v", name, open)
			}
		}
	})
}

func TestAnEditOfARejectedLargeValueStandsWholeInAReject(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, _ := essays(t, engine)
		a := f.Node("a")
		a.Write("UPDATE essay SET body = '" + essayText(2) + "'")
		f.Sync("a")
		f.HQ.Write("UPDATE essay SET body = 'gone'")
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Apply})
		f.Must(err)
		edited := insertWord(a, essayText(2), "more")
		f.Sync("a")
		if size := bytesInMailbox(f, "up"); size > essaySize/2+fewBytes {
			t.Fatalf("the value and its edit take %d bytes", size)
		}
		f.Cycle()
		retryWith(f, f.Rejects()[0].ID, rejects.Correction{Prefer: rejects.PreferNode})
		f.Expect()
		expectBody(f, edited, f.HQ)
	})
}

func TestCopiesOfLargeValuesShareTheirPiecesAndExpire(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const stored = "SELECT coalesce(sum(length(content)), 0) FROM satchel_pieces"
		f, _ := essays(t, engine)
		passTwoRetains := func() {
			for range 2 {
				f.HQ.Write("UPDATE essay SET title = title || '.'")
				f.Settle(1)
				for range 18 { // one reading of the clock counts for a sixteenth of `retain`
					f.Pass(pastRetain)
					f.Cycle()
				}
			}
			f.HQ.Write("UPDATE essay SET title = title || '.'")
			f.Settle(1)
		}
		f.Node("a").Write("UPDATE essay SET body = body || '!'")
		f.Settle(1)
		f.HQ.Expect(fmt.Sprintf("SELECT 1 WHERE (%s) BETWEEN %d AND %d", stored, essaySize+2, essaySize*3/2), "1")
		passTwoRetains()
		f.HQ.Expect(stored, fmt.Sprint(essaySize+1))
		f.HQ.Write("UPDATE essay SET body = 'gone'")
		passTwoRetains()
		f.HQ.Expect(stored, "0")
		f.HQ.Expect("SELECT count(*) FROM satchel_copies UNION SELECT count(*) FROM satchel_copy_pieces", "0")
	})
}

func TestAnEditWhoseBaseIsLostComesAgainWhole(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		a := f.Node("a")
		edited := insertWord(a, body, "from a")
		f.Sync("a")
		a.Write("INSERT INTO essay VALUES (2, 'ours', 'Knots', 'short')")
		f.Sync("a")
		f.HQ.Write("UPDATE essay SET body = 'gone'")
		loseCopies(f)
		if cycle := f.Cycle(); cycle.FilesWaiting != 2 {
			t.Errorf("the cycle is %+v", cycle)
		}
		if stalls := statusOf(f, "a").Stalls; len(stalls) != 1 || !strings.Contains(stalls[0].Cause, "again whole") {
			t.Fatalf("the stalls are %+v", stalls)
		}
		if idle := f.Cycle(); idle.Number != 0 {
			t.Errorf("the hub asks again: %+v", idle)
		}

		server := httptest.NewServer(f.Hub.Handler())
		defer server.Close()
		_, err := f.Client("a").Sync(t.Context(), client.SyncOptions{Via: server.URL})
		f.Must(err)
		f.Cycle()
		f.HQ.Expect("SELECT title FROM essay WHERE id = 2", "Knots")
		retryWith(f, f.Expect("a open conflict")[0].ID, rejects.Correction{Prefer: rejects.PreferNode})
		f.Settle(1)
		expectBody(f, edited, f.HQ, a, f.Node("b"))
		if stalls := statusOf(f, "a").Stalls; len(stalls) > 0 {
			t.Errorf("the stalls are %+v", stalls)
		}
	})
}

func TestADigestConfirmsNoValueOutsideTheSubset(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		f.Add("c", "owner=theirs")
		secret := essayText(2)
		f.HQ.Write("UPDATE essay SET owner = 'theirs', body = '" + secret + "'")
		f.Cycle()
		insertWord(f.Node("a"), body, "late")
		f.Node("a").Write("UPDATE satchel_log SET v3 = '" + secret + "' WHERE v3 = '" + body + "'")
		f.Sync("a")
		f.Cycle()
		expectStalled(f, "a", "again whole") // the digest is right, and the hub answers as if it were wrong
	})
}

func TestALostOrDamagedThinCopyIsNotMissed(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	body = insertWord(f.Node("a"), body, "word")
	f.Must(f.SyncVia("a", t.TempDir()))
	copies, err := filepath.Glob(f.Node("a").Address + "-thin/*")
	f.Must(err)
	f.Must(os.Truncate(copies[0], 200))
	f.Settle(1)
	expectBody(f, body, f.HQ)
}

func TestPatchesPastTheLimitAreNotExpanded(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	f.Options.MaxTransaction = 5 * essaySize
	f.Load(essayRules)
	for range 3 {
		body = insertWord(f.Node("a"), body, "word")
	}
	f.Sync("a")
	f.Cycle()
	if stalls := statusOf(f, "a").Stalls; len(stalls) != 1 || !strings.Contains(stalls[0].Cause, "again whole") {
		t.Fatalf("the stalls are %+v", stalls)
	}
}

func TestARevokedNodesEditsOfALargeValueAreKept(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		edited := insertWord(f.Node("a"), body, "one")
		f.Sync("a")
		edited = insertWord(f.Node("a"), edited, "two")
		f.Sync("a")
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
		f.Cycle()
		for _, r := range f.Expect("a open denied", "a open denied") {
			retryWith(f, r.ID, rejects.Correction{Approve: true, Prefer: rejects.PreferNode})
		}
		expectBody(f, edited, f.HQ)

		edited = insertWord(f.Node("b"), body, "three")
		f.Sync("b")
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
		f.Cycle()
		retryWith(f, f.Expect("b open denied")[0].ID, rejects.Correction{Approve: true, Prefer: rejects.PreferNode})
		expectBody(f, edited, f.HQ)
	})
}

func TestARevokedNodeSendsAnEditWholeIfItsBaseIsLost(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		f.HQ.Write("UPDATE essay SET body = 'gone'")
		loseCopies(f)
		edited := insertWord(f.Node("b"), body, "three")
		f.Must(f.SyncVia("b", t.TempDir()))
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
		f.Sync("b")
		f.Cycle()
		if r := f.Expect("b open denied")[0]; !strings.Contains(r.Message, "NULL stands for") {
			t.Fatalf("the reject says %q", r.Message)
		}
		f.Sync("b")
		f.Cycle()
		whole := f.Expect("b open denied", "b open denied")[1]
		retryWith(f, whole.ID, rejects.Correction{Approve: true, Prefer: rejects.PreferNode})
		expectBody(f, edited, f.HQ)
	})
}

func TestOnlyTheEditsOfALargeValueGoDown(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		a, b := f.Node("a"), f.Node("b")
		f.Add("c", "owner=theirs")
		f.Settle(1)
		for _, writer := range []*fleettest.DB{f.HQ, a} {
			b.Write("UPDATE essay SET title = title || '!'")
			body = insertWord(writer, body, "word")
			f.Sync("a")
			f.Cycle()
			expectFewBytes(f, "down/b", "segments")
			f.Settle(1)
			expectBody(f, body, a, b)
		}

		f.HQ.Write("UPDATE essay SET owner = 'theirs'")
		f.Settle(3)
		body = insertWord(f.HQ, body, "moved")
		f.Cycle()
		expectFewBytes(f, "down/c", "segments")
		f.Sync()
		expectBody(f, body, f.Node("c"))

		f.HQ.Expect("SELECT count(*) FROM satchel_signatures", "1")
		f.HQ.Write("DELETE FROM essay")
		f.Cycle()
		f.HQ.Expect("SELECT count(*) FROM satchel_signatures", "0")
		f.Expect()
	})
}

func TestANodeThatCannotUseAPatchGetsTheRowUnasked(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, body := essays(t, engine)
		b := f.Node("b")
		// The hub takes the nodes to have another value than they have.
		other := essayText(2)
		f.HQ.Write("CREATE TABLE kept AS SELECT * FROM satchel_signatures",
			"UPDATE essay SET body = '"+other+"'")
		f.Settle(1)
		f.HQ.Write("UPDATE satchel_signatures SET signature = (SELECT signature FROM kept)",
			"UPDATE essay SET body = '"+body+"!'", "INSERT INTO essay VALUES (2, 'ours', 'With it', '')")
		f.Cycle()
		f.HQ.Write("INSERT INTO essay VALUES (3, 'ours', 'Later', '')")
		f.Cycle()
		f.Sync("b")
		b.Expect("SELECT id FROM essay ORDER BY id", "1", "3")
		expectBody(f, other, b)

		body = insertWord(f.HQ, body+"!", "meanwhile")
		f.Cycle()
		if r := f.Expect("b open constraint")[0]; !strings.Contains(r.Message, "patch") {
			t.Errorf("the reject says %q", r.Message)
		}
		f.Sync("b")
		expectBody(f, body, b)
		f.Settle(3)
		f.Expect()
		for _, name := range f.Names {
			f.Same(name, "essay", "SELECT * FROM essay")
		}
	})
}

func TestANodeOfFormat1GetsNoPatch(t *testing.T) {
	t.Parallel()
	f, body := essays(t, fleettest.SQLite)
	f.Sync()
	f.Cycle() // takes the last note, which has format 2
	f.HQ.Write(`UPDATE satchel_incarnations SET data = replace(data, '"Format":2', '"Format":1')
		WHERE data LIKE '%"Name":"b"%'`)
	insertWord(f.HQ, body, "word")
	f.Cycle()
	if size := bytesInMailbox(f, "down/b", "segments"); size < essaySize/2 {
		t.Errorf("the node gets only %d bytes", size)
	}
}
