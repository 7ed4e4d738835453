package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/oldtest"
	"github.com/satchel/satchel/rejects"
)

const (
	parcels = `CREATE TABLE parcel (code TEXT PRIMARY KEY, weight REAL); CREATE TABLE memo (code TEXT PRIMARY KEY);
		CREATE TABLE trail (entry TEXT)`
	parcelRules = "tables: {parcel: {send: all}, memo: {send: all}}"
)

func afterParcel(body string) string {
	return "CREATE TRIGGER hook AFTER INSERT ON parcel BEGIN " + body + "; END"
}

func TestTriggersOfOtherBuildsRun(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, parcels+";"+
		afterParcel(`INSERT INTO trail VALUES ("got " || soundex(new.code) || floor(new.weight))`), parcelRules)
	f.Add("a").Write("INSERT INTO parcel VALUES ('Robert', 2.5)")
	f.Settle(1)
	f.HQ.Expect("SELECT entry FROM trail", "got R1632.0")
}

func TestSQLThatCannotRunRejectsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ breaks, says string }{
		"table":  {afterParcel("INSERT INTO gone VALUES (1)"), "no such table"},
		"column": {afterParcel("UPDATE trail SET gone = 1"), "no such column"},
		"function": {afterParcel("SELECT stamp(new.code)"),
			"function stamp, which Satchel's SQLite lacks; register it"},
		"mismatch": {"CREATE TABLE scan (code REFERENCES trail (entry)); " + afterParcel("INSERT INTO scan VALUES (1)"),
			"mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.New(t, fleettest.SQLite, parcels, parcelRules)
			a := f.Add("a")
			f.HQ.Write(c.breaks)
			a.Write("INSERT INTO satchel_begin VALUES ('parcel')", "INSERT INTO parcel VALUES ('p', 1)")
			a.Write("INSERT INTO satchel_begin VALUES ('memo')", "INSERT INTO memo VALUES ('m')")
			f.Settle(1)
			f.HQ.Expect("SELECT code FROM memo UNION ALL SELECT code FROM parcel", "m")
			if detail := f.Expect("a open constraint")[0].Detail; !strings.Contains(detail, c.says) {
				t.Errorf("the reject says %q", detail)
			}
		})
	}
}

func TestAFullDiskIsNoReject(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, parcels+";"+afterParcel("INSERT INTO trail VALUES (zeroblob(4000000))"),
		parcelRules)
	f.Add("a").Write("INSERT INTO parcel VALUES ('p', 1)")
	f.Sync()
	f.Options.Extend = func(c *sqlite3.SQLiteConn) error {
		_, err := c.Exec("PRAGMA max_page_count = 500", nil)
		return err
	}
	f.Load(parcelRules)
	_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
	wantError(t, err, "full")
	f.Options.Extend = nil
	f.Load(parcelRules)
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT code FROM parcel", "p")
}

func TestNoWriteLeavesAnIndexThatAnotherVersionFindsCorrupt(t *testing.T) {
	t.Parallel()
	old := oldtest.Find(t, 40)
	f := fleettest.New(t, fleettest.SQLite, parcels, "")
	old.Run(f.HQ.Address,
		`CREATE INDEX by_weight ON parcel (round(weight, 2)); INSERT INTO parcel VALUES ('old', 2.675), ('gone', 1.005);
		CREATE TABLE load (share REAL); CREATE INDEX by_share ON load (share || '');
		CREATE TRIGGER third AFTER INSERT ON memo BEGIN INSERT INTO load VALUES (length(new.code) / 3.0); END`)
	f.Setup(parcelRules)
	a := f.Add("a")
	write := func(sql string) { a.Write("INSERT INTO satchel_begin VALUES (NULL)", sql) }
	write("DELETE FROM parcel WHERE code = 'gone'")
	write("UPDATE parcel SET weight = 4.015 WHERE code = 'old'")
	write("INSERT INTO memo VALUES ('abc')")
	write("INSERT INTO memo VALUES ('ab')")
	const count = 200
	for i := range count {
		write(fmt.Sprintf("INSERT INTO parcel VALUES ('p%d', %[1]d / 1000.0 + 1)", i))
	}
	f.Settle(1)
	found, err := f.Hub.Rejects.List(t.Context(), rejects.Filter{})
	f.Must(err)
	if len(found) != 2+count/10 || !strings.Contains(found[0].Detail, "index by_weight of parcel") {
		t.Errorf("there are %d rejects: %+v", len(found), found)
	}
	f.HQ.Expect("SELECT code FROM memo", "abc")
	f.HQ.Expect("SELECT count(*) FROM parcel", fmt.Sprint(1+count-count/10))

	for _, script := range []string{
		"CREATE INDEX again ON parcel (round(weight, 2))", "UPDATE parcel SET weight = 1.005",
	} {
		_, err = f.Hub.Setup(t.Context(), office.SetupOptions{Migration: script})
		wantError(t, err, "versions of SQLite disagree")
	}
	f.Migrate("UPDATE parcel SET weight = 1.5 WHERE code = 'p1'; ALTER TABLE load ADD COLUMN note; DROP TRIGGER third",
		parcelRules)
	old.ExpectSound(f.HQ.Address)
}

func TestAHubOnANetworkDiskIsNotGivenWAL(t *testing.T) {
	onNetworkDisk(t)
	f := fleettest.New(t, fleettest.SQLite, parcels, "")
	f.Load(parcelRules)
	_, err := f.Hub.Setup(t.Context(), office.SetupOptions{})
	wantError(t, err, "network disk (NFS)", "local disk")
	f.HQ.Expect("PRAGMA journal_mode", "delete")

	f.HQ.Script("PRAGMA journal_mode = WAL")
	f.Setup(parcelRules)
}

// onNetworkDisk has every database seem to be on NFS. The test must not be parallel.
func onNetworkDisk(t *testing.T) {
	local := sqlite.NetworkOf
	t.Cleanup(func() { sqlite.NetworkOf = local })
	sqlite.NetworkOf = func(string) (string, error) { return "NFS", nil }
}
