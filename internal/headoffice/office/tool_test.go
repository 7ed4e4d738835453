package office_test

import (
	"context"
	"errors"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func runTool(f *fleettest.Fleet, script string) (office.SetupReport, error) {
	return f.Hub.Setup(f.T.Context(), office.SetupOptions{Tool: func(context.Context) error {
		return f.HQ.Try(script)
	}})
}

func TestAToolDropsAndRenamesColumns(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, a := newStall(t, engine)
		a.Write("UPDATE item SET name = 'apricot' WHERE id = 'a'")
		script := "ALTER TABLE item DROP COLUMN fax; ALTER TABLE item RENAME name TO title"
		if engine == fleettest.SQLite {
			script = "ALTER TABLE item DROP COLUMN fax;" +
				rebuildItems("title TEXT NOT NULL, price INTEGER", "name, price")
		}
		report, err := runTool(f, script)
		f.Must(err)
		if len(report.Moves) > 0 {
			t.Errorf("no row has changed, yet some move: %+v", report.Moves)
		}
		_, err = runTool(f, "UPDATE item SET price = 0 WHERE id = 'b'")
		f.Must(err)
		f.Settle(2)
		f.Expect()
		a.Expect("SELECT * FROM item ORDER BY id", "a|apricot|10", "b|bean|0", "c|corn|30")
		verified(f)
	})
}

func TestAToolThatFailsLeavesCaptureWhole(t *testing.T) {
	t.Parallel()
	f, a := newStall(t, fleettest.SQLite)
	_, err := runTool(f, "UPDATE item SET price = 0 WHERE id = 'b'; NONSENSE")
	wantError(t, err, "the migration failed")
	f.HQ.Write("INSERT INTO kind (word) VALUES ('fruit')")
	f.Settle(1)
	a.Expect("SELECT price, word FROM item, kind WHERE item.id = 'b'", "0|fruit")
	if warnings := f.Warnings(); len(warnings) > 0 {
		t.Errorf("the warnings are %q", warnings)
	}

	// A default's values prove no rename.
	f.HQ.Write("UPDATE item SET price = 0")
	_, err = runTool(f, "ALTER TABLE item DROP COLUMN price; ALTER TABLE item ADD stock INTEGER DEFAULT 0")
	wantError(t, err, "--dropped item.price")
	if !errors.Is(err, office.ErrToolRan) {
		t.Errorf("%v does not say that the tool ran", err)
	}
}

func TestANodesToolDropsAColumn(t *testing.T) {
	t.Parallel()
	f, a := newStall(t, fleettest.SQLite)
	const drop = "ALTER TABLE item DROP COLUMN fax" + noteRelease
	n := f.Open("a")
	f.Must(errors.Join(n.Migrate(t.Context(), func() error { return a.Try(drop) }), n.Close()))
	a.Write("UPDATE item SET name = 'apricot' WHERE id = 'a'", "INSERT INTO kind (word) VALUES ('fruit')")
	f.Migrate(drop, stallRules)
	f.Cycle()
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT name, word FROM item, kind WHERE item.id = 'a'", "apricot|fruit")
	verified(f)
}
