package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestATrialFindsWhatRefersToRowsThatGoWithADelete(t *testing.T) {
	t.Parallel()
	const sweep = "); CREATE TRIGGER sweep BEFORE DELETE ON p BEGIN DELETE FROM child WHERE p = old.id; END"
	for _, ending := range []string{" ON DELETE CASCADE)", sweep} {
		for _, rules := range []string{"tables: {p: {send: all}}", "tables: {p: {send: all}, child: {send: all}}"} {
			f := fleettest.New(t, fleettest.SQLite, `CREATE TABLE p (id INTEGER PRIMARY KEY, note TEXT);
				CREATE TABLE child (id INTEGER PRIMARY KEY, p INTEGER REFERENCES p`+ending+`;
				CREATE TABLE unsent (child INTEGER REFERENCES child); INSERT INTO p VALUES (1, '')`, rules)
			a := f.Add("a")
			f.HQ.Write("INSERT INTO child VALUES (5, 1)", "INSERT INTO unsent VALUES (5), (NULL)")
			a.Write("DELETE FROM p")
			f.Settle(1)
			forced := office.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}
			order, _ := tried(f, byID(1), forced, "1 failed")
			ordered(f, byID(1), order, "1 failed")
			f.HQ.Write("DELETE FROM unsent WHERE child = 5")
			order, _ = tried(f, byID(1), forced, "1 applied")
			ordered(f, byID(1), order, "1 applied")
		}
	}
}
