package office_test

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// A long chain is released up to the transaction that overwrites what the hub has changed in another column.
func TestALongHeldChainStopsAtItsOwnClash(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		f.HQ.Write("UPDATE shop SET phone = 'office', town = 'York' WHERE id = 11")
		const clashing = 30
		for n := 1; n <= clashing+2; n++ {
			set := fmt.Sprintf("phone = '%d'", n)
			if n == clashing {
				set += ", town = 'Bath'"
			}
			a.Write("INSERT INTO satchel_begin VALUES ('call')", "UPDATE shop SET "+set+" WHERE id = 11")
		}
		f.Settle(1)
		order := office.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}
		_, err := f.Hub.Rejects.Settle(t.Context(), byID(1), order)
		f.Must(err)
		f.HQ.Expect("SELECT phone, town FROM shop WHERE id = 11", "29|York")
		f.Expect("a open conflict", "a held conflict", "a held conflict")
	})
}
