package office_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAColumnThatIsPutBackEmptyIsARejectOfItsOwn(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newHives(t, engine)
		a.Script(rebuildHives("site TEXT, jars INTEGER NOT NULL DEFAULT 0", "site, jars"))
		a.Write("UPDATE hive SET site = 'after' WHERE id = 2")
		wantError(t, f.SyncVia("a", f.Mailbox()), "hive.queen", "put it back")
		a.Script("ALTER TABLE hive ADD COLUMN queen TEXT")
		f.Settle(1)
		found := f.Expect("a open conflict", "a open conflict")
		expectWritten(f, found[0], "update hive 2 site=after")
		mustRetry(f, found[0], asItIs)
		f.Settle(1)
		a.Expect("SELECT site, queen FROM hive", "orchard|red", "after|blue", "roof|green")
	})
}

func TestANewConstraintThatRefusesTheOldRowsStopsNoSync(t *testing.T) {
	for name, migration := range map[string]string{
		"unique after a delete": "DELETE FROM hive WHERE id = 3; CREATE UNIQUE INDEX one ON hive (jars > 15)",
		"unique after an update": "UPDATE hive SET jars = 31 WHERE id = 3; UPDATE hive SET jars = 0 WHERE id = 2;" +
			"CREATE UNIQUE INDEX one ON hive (jars % 20)",
		"check": "UPDATE hive SET jars = 15 WHERE id = 1;" +
			rebuildHives("site TEXT, queen TEXT, jars INTEGER NOT NULL DEFAULT 0 CHECK (jars > 10)",
				"site, queen, jars"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, a := newHives(t, fleettest.SQLite)
			a.Script(migration)
			want := a.Lines("SELECT id, jars FROM hive ORDER BY id")
			f.Settle(3)
			f.Expect()
			f.HQ.Expect("SELECT id, jars FROM hive ORDER BY id", want...)
			hivesConverged(f)
		})
	}
}

// The Go driver cannot open blobs, and Python's can.
func TestIncrementalBlobWritesAreRefused(t *testing.T) {
	t.Parallel()
	if exec.Command("python3", "-c", "import sqlite3; sqlite3.Connection.blobopen").Run() != nil {
		t.Skip("it needs Python 3.11")
	}
	f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE scan (id INTEGER PRIMARY KEY, image BLOB, words TEXT);
		INSERT INTO scan VALUES (1, zeroblob(4), 'four')`, "tables: {scan: {send: all}}")
	a := f.Add("a")
	expect := func(column string, refused bool) {
		t.Helper()
		const script = `import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
assert len(db.blobopen("scan", sys.argv[2], 1, readonly=True).read()) == 4
with db.blobopen("scan", sys.argv[2], 1) as blob: blob.write(b"data")`
		out, err := exec.Command("python3", "-c", script, a.Address, column).CombinedOutput()
		if got := strings.Contains(string(out), "cannot open indexed column"); got != refused ||
			!refused && err != nil {
			t.Fatalf("writing %s gave %v: %s", column, err, out)
		}
	}
	expect("image", true)
	expect("words", true)
	a.Script("ALTER TABLE scan ADD COLUMN thumb BLOB; UPDATE scan SET thumb = zeroblob(4)")
	f.Migrate("ALTER TABLE scan DROP COLUMN words", "tables: {scan: {send: all}}")
	f.Settle(1)
	expect("thumb", false)
	expect("image", true)

	// Without the index, as after a rebuild, the write is found like any that was not logged.
	a.Script("DROP INDEX satchel_guard_1")
	expect("image", false)
	f.Settle(1)
	mustRetry(f, f.Expect("a open conflict")[0], asItIs)
	f.HQ.Expect("SELECT CAST(image AS TEXT) FROM scan", "data")
	expect("image", true)
}
