package office_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

const newNotes = "SELECT note FROM visit WHERE note <> 'first' ORDER BY 1"

// logVisit commits a labelled transaction at node a.
func logVisit(f *fleettest.Fleet, note string) {
	f.Node("a").Write(fmt.Sprintf("INSERT INTO satchel_begin VALUES ('%s')", note),
		fmt.Sprintf("INSERT INTO visit SELECT id, 11, '%s' FROM satchel_next_id WHERE name = 'visit'", note))
}

// expectKept fails unless the open rejects of a cause have these labels.
func expectKept(f *fleettest.Fleet, cause string, want ...string) {
	f.T.Helper()
	var got []string
	for _, r := range f.Rejects() {
		if r.Cause == cause && r.State == rejects.Open {
			got = append(got, r.Label)
		}
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("%q: kept %q, want %q", cause, got, want)
	}
}

func retryAllOfA(f *fleettest.Fleet, correction rejects.Correction) {
	f.T.Helper()
	_, err := f.Hub.Rejects.Settle(f.T.Context(), rejects.Filter{Node: "a"}, office.Order{Correction: correction})
	f.Must(err)
}

// uploadsOfA returns the paths of node a's files in the mailbox, without its note.
func uploadsOfA(f *fleettest.Fleet) []string {
	paths := inMailbox(f, "up/a.*")
	return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, ".0000000000.") })
}

func TestDeliveredWorkOutlivesARevocation(t *testing.T) {
	ways := map[string]func(f *fleettest.Fleet){
		"by folder": func(f *fleettest.Fleet) { f.Sync("a") },
		"over HTTP": func(f *fleettest.Fleet) {
			server := httptest.NewServer(f.Hub.Handler())
			defer server.Close()
			_, err := f.Client("a").Sync(f.T.Context(), client.SyncOptions{Via: server.URL})
			f.Must(err)
		},
		"while paused": func(f *fleettest.Fleet) {
			f.Must(f.Hub.Nodes.Pause(f.T.Context(), "a"))
			f.Sync("a")
			f.Cycle()
		},
	}
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for name, deliver := range ways {
			t.Run(name, func(t *testing.T) {
				f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
				logVisit(f, "applied")
				f.Sync("a")
				f.Cycle()
				// The node has not heard of that, and so delivers it again.
				f.Must(os.RemoveAll(filepath.Join(f.Mailbox(), "down")))
				logVisit(f, "morning")
				f.Node("a").Write("INSERT INTO satchel_begin VALUES ('noon')",
					"UPDATE visit SET note = 'noon' WHERE note = 'morning'")
				deliver(f)

				f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
				expectKept(f, rejects.CauseRevoked, "morning", "noon")
				f.Cycle()
				f.HQ.Expect(newNotes, "applied")
				retryAllOfA(f, rejects.Correction{})
				f.HQ.Expect(newNotes, "applied", "noon")
				f.Expect()
			})
		}
	})
}

// Of these nodes of format 1, one has a file behind a missing one, one is paused, and
// one is paused by a reject in the middle of a file.
func TestRevokingKeepsOnlyWhatWasNotApplied(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		f.Load(rules)
		before := len(openRejects(f))
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "busy", "paused", "stopped"))
		want := []string{"busy open denied visit", "paused open denied visit", "stopped open denied visit"}
		if got := openRejects(f)[before:]; !slices.Equal(got, want) {
			t.Fatalf("kept %q, want %q", got, want)
		}
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Cause: rejects.CauseRevoked}, office.Order{})
		f.Must(err)
		f.HQ.Expect("SELECT note FROM visit WHERE shop_id IN (21, 61, 71) AND note LIKE '%:%' ORDER BY 1",
			"busy: applied", "busy: early", "paused: in the mailbox", "stopped: before", "stopped: behind the reject")
	})
}

func TestUnloggedWorkOutlivesARevocation(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		a.Write(
			a.Lines(
				"SELECT 'DROP TRIGGER ' || name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'visit'")...)
		a.Write("UPDATE visit SET note = 'unlogged' WHERE id = 110")
		f.Sync("a")
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
		f.Expect("a open denied")
		retryAllOfA(f, rejects.Correction{Prefer: rejects.PreferNode})
		f.HQ.Expect(newNotes, "unlogged")
	})
}

func TestWorkIsKeptIfAnAddThatWasCutOffIsRunAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, fleettest.ShopSchema, fleettest.ShopRules)
	ctx := fault.With(t.Context(), func(point string) error {
		if point == "node place:after" {
			return errors.New("killed")
		}
		return nil
	})
	if _, err := f.Hub.Nodes.Add(ctx, f.Dir, nil, "a"); err == nil {
		t.Fatal("it was not cut off")
	}
	logVisit(f, "delivered")
	f.Sync("a")
	_, err := f.Hub.Nodes.Add(t.Context(), t.TempDir(), nil, "a")
	f.Must(err)
	f.Cycle()
	expectKept(f, rejects.CauseAfterRevocation, "delivered")
}

func TestARevocationHoldsWithoutTheMailbox(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	logVisit(f, "delivered")
	f.Sync("a")
	away := f.Mailbox() + "-away"
	f.Must(errors.Join(os.Rename(f.Mailbox(), away), os.WriteFile(f.Mailbox(), nil, 0o600)))
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "the revocation holds") {
		t.Errorf("warnings: %q", warnings)
	}
	f.Must(errors.Join(os.Remove(f.Mailbox()), os.Rename(away, f.Mailbox())))
	f.Cycle()
	expectKept(f, rejects.CauseAfterRevocation, "delivered")
}

func TestARevokedNodesFilesNeedNotComeInOrder(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		for _, note := range []string{"lost on the way", "waits its turn"} {
			logVisit(f, note)
			f.Sync("a")
		}
		f.Must(os.Remove(uploadsOfA(f)[0]))
		f.Cycle()
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
		expectKept(f, rejects.CauseRevoked, "waits its turn")

		// The node offers both files at every sync, however much later.
		for range 2 {
			f.Sync("a")
			f.Cycle()
			f.Idle(40 * 24 * time.Hour)
			f.HQ.Write("UPDATE item SET price = price + 1")
			f.Cycle()
		}
		expectKept(f, rejects.CauseRevoked, "waits its turn")
		expectKept(f, rejects.CauseAfterRevocation, "lost on the way")
		if left := uploadsOfA(f); len(left) > 0 {
			t.Errorf("the mailbox still has %q", left)
		}
	})
}

func TestANamesNextHolderIsApartFromTheRevokedOne(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		logVisit(f, "the owner''s")
		f.Sync("a")
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
		logVisit(f, "a thief''s")
		f.Must(os.Rename(f.Node("a").Address, f.Node("stolen").Address))
		f.Names = []string{"b", "c"}
		f.Add("a")

		logVisit(f, "on the new laptop")
		f.Sync("stolen")
		f.Settle(1)
		expectKept(f, rejects.CauseRevoked, "the owner's")
		expectKept(f, rejects.CauseAfterRevocation, "a thief's")

		// A retry of all that is open does not let the thief's work in.
		retryAllOfA(f, rejects.Correction{})
		f.Must(f.Hub.Nodes.Refresh(t.Context(), "a"))
		f.Settle(2)
		f.HQ.Expect(newNotes, "on the new laptop", "the owner's")
		f.Node("a").Expect("SELECT count(*) FROM satchel_rejects", "0")
		f.Converged()

		retryAllOfA(f, rejects.Correction{Approve: true})
		f.HQ.Expect(newNotes, "a thief's", "on the new laptop", "the owner's")
	})
}

func TestWorkIsKeptIfTheHubStopsJustAfterRevoking(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	logVisit(f, "delivered")
	f.Sync("a")
	commits := 0
	ctx := fault.With(t.Context(), func(point string) error {
		if point == "hub commit:before" {
			commits++
		}
		if commits > 1 {
			return errors.New("the disk is full")
		}
		return nil
	})
	f.Must(f.Hub.Nodes.Revoke(ctx, "a"))
	f.Expect()
	f.Cycle()
	expectKept(f, rejects.CauseRevoked, "delivered")
}

func TestARevokedKeyCannotFillTheHub(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]struct{ transactions, bytes, kept int }{
		"many":  {transactions: 1500, bytes: 1, kept: 2000},
		"large": {transactions: 4, bytes: 5 << 20, kept: 6},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			g := newForger(f)
			header := g.honest()
			f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
			var changes []txfile.Change
			for range flood.transactions {
				changes = append(changes, txfile.Change{Op: txfile.Begin, Tx: &txfile.Tx{}}, txfile.Change{
					Op: txfile.Insert, Table: 1, Key: []any{int64(1)},
					Columns: []txfile.ColumnID{1}, New: []any{make([]byte, flood.bytes)},
				})
			}
			for range 3 {
				g.send(header, changes)
				f.Cycle()
				header.Txs += txfile.TxNumber(flood.transactions)
			}
			if got := len(f.Rejects()); got != flood.kept || len(uploadsOfA(f)) > 0 {
				t.Errorf("%d rejects, want %d; the mailbox has %q", got, flood.kept, uploadsOfA(f))
			}
			if warnings := f.Warnings(); len(warnings) != 2 ||
				!strings.Contains(warnings[0], "the key of a is revoked") {
				t.Errorf("warnings: %q", warnings)
			}

			f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
			g.send(header, changes)
			f.Cycle()
			if got, want := len(f.Rejects()), flood.kept+flood.transactions; got != want {
				t.Errorf("%d rejects after a second revocation, want %d", got, want)
			}
		})
	}
}
