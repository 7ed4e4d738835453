package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestNothingBuildsOnAKeyThatWasDecidedForTheHub(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			"CREATE TABLE bin (code TEXT PRIMARY KEY, stock INTEGER); INSERT INTO bin VALUES ('c', 4)",
			"tables: {bin: {send: all, merge: {stock: add}}}")
		f.Add("a")
		// The first move is unaware of the hub's edit, so the second is in doubt.
		play(f, "a: UPDATE bin SET code = 'd'", "a: UPDATE bin SET code = 'x'", "a: UPDATE bin SET stock = 3",
			"hq: UPDATE bin SET stock = 5; INSERT INTO bin VALUES ('x', 10)", "cycle")
		f.Settle(2)
		move := f.Expect("a open conflict", "a held conflict")[0]
		order := office.Order{Correction: rejects.Correction{Prefer: rejects.PreferHub}}
		_, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{IDs: []int64{move.ID}}, order)
		f.Must(err)
		f.HQ.Expect("SELECT code, stock FROM bin ORDER BY code", "d|5", "x|10")
		f.Expect("a open conflict")
	})
}
