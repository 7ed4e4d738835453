package office_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/ops/monitor"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/txfile"
)

func statusOf(f *fleettest.Fleet, name string) office.NodeStatus {
	f.T.Helper()
	status, err := f.Hub.Status(f.T.Context())
	f.Must(err)
	return status.Nodes[slices.IndexFunc(status.Nodes, func(n office.NodeStatus) bool { return n.Name == name })]
}

// inMailbox returns the paths of the files that match a pattern, by name.
func inMailbox(f *fleettest.Fleet, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(f.Mailbox(), pattern))
	f.Must(err)
	return paths
}

// unseal opens one of node a's files, in either direction.
func unseal(f *fleettest.Fleet, path string) (txfile.Header, []byte, txfile.Key) {
	f.T.Helper()
	n := f.Open("a")
	defer n.Close()
	_, key, _ := n.Identity()
	content := strings.NewReader(readText(f, path))
	header, body, err := txfile.Open(content, func(txfile.Address) (txfile.Key, error) { return key, nil })
	f.Must(err)
	stream, err := io.ReadAll(body)
	f.Must(err)
	return header, stream, key
}

// rewrite makes a file of node a's into what another release might have written:
// control gets these members, and the changes follow its own.
func rewrite(f *fleettest.Fleet, path, members string, changes ...txfile.Change) {
	f.T.Helper()
	header, stream, key := unseal(f, path)
	if members != "" && len(header.Control) > 0 {
		members += ","
	}
	if members != "" {
		header.Control = []byte("{" + members + strings.TrimPrefix(cmp.Or(string(header.Control), "}"), "{"))
	}
	var file bytes.Buffer
	sealer, err := txfile.Seal(&file, key, header)
	f.Must(err)
	_, err = sealer.Write(stream)
	f.Must(err)
	encoder := txfile.NewEncoder(sealer)
	for _, c := range changes {
		f.Must(encoder.Write(c))
	}
	f.Must(errors.Join(encoder.Flush(), sealer.Close(), os.WriteFile(path, file.Bytes(), 0o600)))
}

func reportOf(body string) []txfile.Change {
	report := protocol.Report{}.Change()
	report.New = []any{body}
	return []txfile.Change{{Op: txfile.Begin, Tx: &txfile.Tx{}}, report}
}

func TestTheHubLeavesAnUploadThatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]struct {
		members string
		changes []txfile.Change
	}{
		"control":            {members: `"Later":2`},
		"a report":           {changes: reportOf(`{"Rewound":true}`)},
		"within a report":    {changes: reportOf(`{"Compared":{"Rows":1,"sampled":true}}`)},
		"a way of comparing": {changes: reportOf(`{"Differs":[{"Table":1,"Compare":99}]}`)},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			logVisit(f, "waits")
			f.Node("b").Write("UPDATE visit SET note = 'goes on'")
			f.Sync()
			path := uploadsOfA(f)[0]
			rewrite(f, path, later.members, later.changes...)
			f.Cycle()

			f.HQ.Expect(newNotes, "goes on", "goes on")
			report, err := monitor.Check(t.Context(), f.Hub, 0)
			f.Must(err)
			if got := report.Subjects(monitor.Unreadable); !slices.Equal(got, []string{"a"}) ||
				len(uploadsOfA(f)) != 1 {
				t.Errorf("unreadable: %q; in the mailbox: %q", got, uploadsOfA(f))
			}
			if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "upgrade Satchel") {
				t.Errorf("warnings: %q", warnings)
			}

			// The node offers the file again, now with nothing but a hint in it.
			f.Sync("a")
			rewrite(f, path, `"lineSpeed":{"Down":9600}`)
			f.Cycle()
			f.HQ.Expect(newNotes, "goes on", "goes on", "waits")
			if why := statusOf(f, "a").Stalls; why != nil {
				t.Error(why)
			}
		})
	}
}

func TestANodeLeavesADownloadThatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]struct {
		members string
		changes []txfile.Change
	}{
		"control":  {members: `"Later":2`},
		"a notice": {members: `"Notices":[{"Moved":{}}]`},
		"a change": {changes: reportOf(`{}`)},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
			f.Settle(1)
			f.HQ.Write("UPDATE item SET price = 9 WHERE id = 1")
			f.Cycle()
			path := slices.Max(inMailbox(f, "down/a/*"))
			original := readText(f, path)
			rewrite(f, path, later.members, later.changes...)

			logVisit(f, "goes up")
			if err := f.SyncVia("a", f.Mailbox()); !errors.Is(err, txfile.ErrNewer) {
				t.Fatalf("the sync gave %v", err)
			}
			f.Node("a").Expect("SELECT price FROM item WHERE id = 1", "3")
			status, err := f.Client("a").Status(t.Context())
			if err != nil || status.Waiting == 0 && !strings.Contains(status.Problem, "upgrade Satchel") {
				t.Errorf("status: %+v, %v", status, err)
			}
			f.Cycle()
			f.HQ.Expect(newNotes, "goes up")

			// The same file with nothing but a hint in it is applied.
			f.Must(errors.Join(os.WriteFile(path, []byte(original), 0o600), os.RemoveAll(f.Node("a").Address+"-inbox")))
			rewrite(f, path, `"backedUpTo":7`)
			f.Sync()
			f.Converged()
		})
	}
}

func TestANodeReportsItsReleaseUntilTheHubHasIt(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	reports := func() bool {
		f.Sync("a")
		header, _, _ := unseal(f, inMailbox(f, "up/a.*")[0])
		return bytes.Contains(header.Control, []byte(protocol.Release()))
	}
	if reports() {
		t.Error("a node that this release made reports it")
	}
	rewrite(f, inMailbox(f, "up/a.*")[0], `"release":"v0.1.0\u001b"`)
	f.Cycle()
	if got := statusOf(f, "a").Release; !strings.HasPrefix(got, "v0.1.0") || strings.Contains(got, "\x1b") {
		t.Errorf("the hub has %q", got)
	}

	// The node learns what the hub has, and corrects it for as long as that takes.
	f.Sync("a")
	for range 2 {
		if !reports() {
			t.Error("it does not report its release")
		}
	}
	f.Settle(1)
	if n := statusOf(f, "a"); reports() || n.Release != protocol.Release() || n.Behind || n.Format != txfile.Version {
		t.Errorf("it still reports its release, or the hub has %+v", n)
	}
}

func TestANodeOfFormat1IsServedAndToldToUpgrade(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		// The node has left a file of format 1, and is not opened until the end.
		f, rules := fullSample(t, engine)
		f.Load(rules)
		for range 2 {
			f.HQ.Write("UPDATE item SET price = price + 1")
			f.Cycle()
		}
		f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'copied: in the mailbox'", "1")
		if n := statusOf(f, "copied"); !n.Behind || n.Format != 1 || n.Release != "" {
			t.Errorf("before its upgrade: %+v", n)
		}
		var state struct{ Address txfile.Address }
		f.Must(json.Unmarshal([]byte(f.Node("copied").Text(nodeState)), &state))
		versions := func() (all []byte) {
			for _, path := range inMailbox(f, fmt.Sprintf("down/copied/*.%016x.*", state.Address.Incarnation)) {
				all = append(all, readText(f, path)[3])
			}
			return all
		}
		if got := versions(); !bytes.HasSuffix(got, []byte{1, 1, 2}) || bytes.Count(got, []byte{2}) != 1 {
			t.Errorf("its files have versions %v, want 1 for all but the one that tells it to upgrade", got)
		}

		f.Names = []string{"copied"}
		f.Settle(3)
		sampleConverged(f)
		if n := statusOf(f, "copied"); n.Behind || n.Format != txfile.Version || n.Release != protocol.Release() {
			t.Errorf("after its upgrade: %+v", n)
		}
		f.Cycle()
		if got := versions(); len(got) > 0 {
			t.Errorf("files of versions %v are left", got)
		}
	})
}
