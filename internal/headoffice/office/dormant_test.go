package office_test

import (
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// The files that waited for a dormant node are dropped, which must not look as if it had been sent none.
func TestWorkThatComesAfterTheRefreshOfADormantNodeHasMissedItsFiles(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine,
			"CREATE TABLE price (id INTEGER PRIMARY KEY, amount INTEGER, currency TEXT); "+
				"INSERT INTO price VALUES (1, 100, 'EUR')",
			"tables: {price: {send: all, together: all}}")
		f.Add("a")
		play(f, "hq: UPDATE price SET amount = 90", "cycle", "a: UPDATE price SET currency = 'USD'", "month")
		_, err := f.Client("a").Sync(t.Context(), client.SyncOptions{Via: f.Mailbox(), Only: client.Comms})
		f.Must(err)
		f.Cycle()
		f.Settle(2)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT amount, currency FROM price", "90|EUR")
	})
}
