package office_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/s3test"
	"github.com/satchel/satchel/rejects"
)

func mirroredShops(t *testing.T, engine fleettest.Engine) (f *fleettest.Fleet, mirror string) {
	mirror = filepath.Join(t.TempDir(), "mirror")
	f = fleettest.Shops(t, engine, "", "mirror: "+mirror+fleettest.ShopRules)
	f.Must(os.Mkdir(mirror, 0o700))
	return f, mirror
}

func expectMirrored(f *fleettest.Fleet, mirror string, want int) {
	f.T.Helper()
	if files, _ := filepath.Glob(filepath.Join(mirror, "up", "*.sat")); len(files) != want {
		f.T.Errorf("the mirror has %q, want %d files", files, want)
	}
}

// loseMachine restores a backup, with nothing else left of the hub.
func loseMachine(f *fleettest.Fleet, backup string) {
	loseWitnesses(f)
	f.Must(os.RemoveAll(f.Mailbox()))
	restoreFrom(f, backup)
}

func TestTheMirrorHasTheWorkOfADestroyedNode(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, _ := mirroredShops(t, engine)
		destroyNodeAndHub(f)
	})
}

func TestABucketAsTheMirror(t *testing.T) {
	bucket := s3test.Start(t)
	for _, engine := range []fleettest.Engine{fleettest.SQLite, fleettest.Postgres} {
		t.Run(string(engine), func(t *testing.T) {
			mirror := strings.Replace(bucket, "?", "/"+string(engine)+"?", 1)
			f := fleettest.Shops(t, engine, "", "mirror: "+mirror+fleettest.ShopRules)
			backup := takeBackup(f)
			destroyNodeAndHub(f)
			loseMachine(f, backup)
			if state := statusOf(f, "a").State; state != "revoked" {
				t.Errorf("after a second restore, a is %s", state)
			}
		})
	}
}

// destroyNodeAndHub loses both just after an upload, and finds all of the node's work in the mirror.
func destroyNodeAndHub(f *fleettest.Fleet) {
	t := f.T
	logVisit(f, "in the backup")
	f.Settle(1)
	backup := takeBackup(f)
	logVisit(f, "applied")
	f.Node("b").Write("UPDATE shop SET owed = owed + 1 WHERE id = 21")
	f.Settle(1)
	logVisit(f, "only uploaded")
	server := httptest.NewServer(f.Hub.Handler())
	_, err := f.Client("a").Sync(t.Context(), client.SyncOptions{Via: server.URL})
	server.Close()
	f.Must(err)

	loseMachine(f, backup)
	f.Names = []string{"b", "c"}
	f.Settle(4)
	expectStalled(f, "a", "that the mirror has: 2")
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "a"))
	expectKept(f, rejects.CauseRevoked, "applied", "only uploaded")
	_, err = f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "a"}, office.Order{})
	f.Must(err)
	f.Settle(1)
	expectNoStall(f)
	f.HQ.Expect("SELECT note FROM visit WHERE note <> 'first' ORDER BY id", "in the backup", "applied", "only uploaded")
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 21", "1")
}

func TestTheMirrorKnowsOfNodesThatTheBackupDoesNot(t *testing.T) {
	t.Parallel()
	f, _ := mirroredShops(t, fleettest.SQLite)
	f.HQ.Write("INSERT INTO route VALUES ('d', 1)")
	backup := takeBackup(f)
	owe(f.Add("d"))
	f.Settle(1)
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
	loseMachine(f, backup)
	f.Cycle()
	f.Must(f.Hub.Nodes.Admit(t.Context(), "d", office.AdmitOptions{Refuse: true}))
	f.Cycle()
	f.Expect("d open denied")
	f.Must(f.Hub.Nodes.Revoke(t.Context(), "d"))
	status, err := f.Hub.Status(t.Context())
	f.Must(err)
	if status.Nodes[1].State != "revoked" {
		t.Errorf("b is %s", status.Nodes[1].State)
	}
}

func TestAMirrorThatFailsStopsNoWork(t *testing.T) {
	t.Parallel()
	f, mirror := mirroredShops(t, fleettest.SQLite)
	f.Cycle()
	f.Must(os.Rename(mirror, mirror+"-away"))
	owe(f.Node("a"))
	f.Sync("a")
	f.Cycle()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "1")
	_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
	expectError(f, err, "uploads that wait for it in the mailbox: 1")
	f.Must(os.Rename(mirror+"-away", mirror))
	f.Cycle()
	expectMirrored(f, mirror, 1)
}

func TestTheMirrorKeepsOnlyWholeFilesAndOnlyWhileNeeded(t *testing.T) {
	t.Parallel()
	f, mirror := mirroredShops(t, fleettest.SQLite)
	takeBackup(f)
	owe(f.Node("a"))
	f.Sync("a")
	upload := uploadsOfA(f)[0]
	content, err := os.ReadFile(upload)
	content[len(content)-1]++
	f.Must(errors.Join(err, os.WriteFile(upload, content, 0o600)))
	f.Cycle()
	expectMirrored(f, mirror, 0)
	f.Settle(1)
	f.Idle(35 * aDay)
	expectMirrored(f, mirror, 1)
	takeBackup(f)
	f.Idle(2 * aDay)
	expectMirrored(f, mirror, 0)
}
