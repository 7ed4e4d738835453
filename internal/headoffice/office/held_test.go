package office_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/model/spelling"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// overLimit has a log visit 900 in a transaction that the hub will refuse.
func overLimit(f *fleettest.Fleet) {
	f.HQ.Write("UPDATE shop SET credit = 100 WHERE id = 11")
	f.Node("a").Write("INSERT INTO satchel_begin VALUES ('big order')", "INSERT INTO visit VALUES (900, 11, 'mine')",
		"UPDATE shop SET owed = owed + 500 WHERE id = 11")
}

func TestHeldWorkIsReleasedInOrder(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		a := f.Node("a")
		overLimit(f)
		a.Write("INSERT INTO line VALUES (901, 900, 1, 1)")
		a.Write("UPDATE shop SET owed = owed + 1, phone = 'free' WHERE id = 11")
		f.Sync()
		f.Cycle()
		// The node has yet to hear of the reject when it writes these.
		a.Write("UPDATE line SET quantity = 2 WHERE id = 901")
		a.Write("UPDATE line SET quantity = 3 WHERE id = 901")
		f.Settle(1)
		f.Expect("a open constraint", "a held constraint", "a held constraint", "a held constraint")
		f.Converged()
		a.Expect("SELECT state, label FROM satchel_rejects", "open|big order", "held|NULL", "held|NULL", "held|NULL")
		a.Expect("SELECT owed, phone FROM shop WHERE id = 11", "1|free")

		retried(f, 3, asItIs, "3 failed")
		retried(f, 1, asItIs, "1 failed")
		fix, released := typedSet("shop.owed=90", "visit.note=Smith, John=x"), []string{
			"1 applied", "2 released", "3 released", "4 released",
		}
		ordered(f, byID(1), office.Order{Correction: fix, DryRun: true}, released...)
		f.Expect("a open constraint", "a held constraint", "a held constraint", "a held constraint")
		ordered(f, rejects.Filter{Node: "a"}, office.Order{Correction: fix, Note: "agreed by phone"}, released...)
		allSettled(f)
		a.Expect("SELECT owed, note, quantity FROM shop, visit, line WHERE shop.id = 11 AND visit.id = 900 "+
			"AND line.id = 901", "90|Smith, John=x|3")
		a.Expect("SELECT DISTINCT state FROM satchel_rejects", "applied")

		kept, err := f.Hub.Rejects.Detail(t.Context(), 1, 0, 10)
		f.Must(err)
		event := kept.History[0]
		if flags := spelling.Shell(event.Correction.Flags()...); len(kept.History) != 1 || event.By != "olga" ||
			event.Note != "agreed by phone" ||
			event.At.IsZero() || flags != "--set shop.owed=90 --set 'visit.note=Smith, John=x'" {
			t.Errorf("the history is %+v, with %s", kept.History, flags)
		}
		if wrote := kept.Shown[1].Columns[0].Wrote.Value; wrote != int64(500) {
			t.Errorf("the original has become %v", wrote)
		}
	})
}

func TestHeldBehindSeveral(t *testing.T) {
	for name, first := range map[string]int64{"older first": 1, "newer first": 2} {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
				f.HQ.Write("UPDATE shop SET town = 'H' WHERE region_id = 1")
				f.Node("a").Write("UPDATE shop SET town = 'A' WHERE id = 11")
				f.Node("a").Write("UPDATE shop SET town = 'A' WHERE id = 12")
				f.Node("a").Write("UPDATE shop SET town = 'both'")
				f.Settle(1)
				if first == 1 {
					retried(f, 1, preferNode, "1 applied")
					retried(f, 2, preferNode, "2 applied", "3 released")
				} else {
					retried(f, 2, preferNode, "2 applied")
					f.Expect("a open conflict", "a held conflict")
					retried(f, 1, preferNode, "1 applied", "3 released")
				}
				allSettled(f)
				f.Node("a").Expect("SELECT town FROM shop", "both", "both")
			})
		})
	}
}

func TestHeldWorkNeverJoinsAStrangersRow(t *testing.T) {
	drops := map[string]func(*fleettest.Fleet){
		"discard": func(f *fleettest.Fleet) { discarded(f, 1, "1 discarded", "2 opened", "3 opened") },
		"skip": func(f *fleettest.Fleet) {
			retried(f, 1, typedSkip("visit:900"), "1 applied", "2 opened", "3 opened")
		},
	}
	for name, drop := range drops {
		t.Run(name, func(t *testing.T) {
			fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
				f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
				a := f.Node("a")
				f.HQ.Write("INSERT INTO visit VALUES (900, 11, 'same')")
				a.Write("INSERT INTO visit VALUES (900, 11, 'same')", "UPDATE shop SET phone = 'p' WHERE id = 11")
				a.Write("INSERT INTO line VALUES (901, 900, 1, 1)")
				a.Write("UPDATE visit SET note = 'changed' WHERE id = 900")
				f.Sync()
				f.Cycle()
				drop(f)
				a.Write("INSERT INTO line VALUES (902, 900, 1, 1)") // it arrives after the order
				f.Settle(1)
				f.Expect("a open conflict", "a open conflict", "a open conflict")
				ordered(f, rejects.Filter{Node: "a"}, office.Order{
					Correction: rejects.Correction{Prefer: rejects.PreferNode, Renumber: true, Approve: true},
				},
					"2 failed", "3 failed", "4 failed")
				f.HQ.Expect("SELECT note, (SELECT count(*) FROM line WHERE visit_id = 900) FROM visit WHERE id = 900",
					"same|0")

				// An operator may choose its parent, and the node may use the row once it has seen it.
				retried(f, 2, typedSet("line.visit_id=110"), "2 applied")
				retried(f, 4, typedSet("line.visit_id=900"), "4 applied")
				discarded(f, 3, "3 discarded")
				a.Write("INSERT INTO line VALUES (903, 900, 1, 1)")
				allSettled(f)
				a.Expect("SELECT id, visit_id FROM line WHERE id BETWEEN 901 AND 903 ORDER BY id", "901|110",
					"902|900", "903|900")
			})
		})
	}
}

func TestAnOrderMayTakeInWhatIsHeld(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H'")
		for _, name := range f.Names {
			for _, town := range []string{"one", "two", "three"} {
				f.Node(name).Write("UPDATE shop SET town = '" + town + "'")
			}
		}
		inTurn(f, "a", "b", "c")
		ordered(f, rejects.Filter{Node: "a"}, office.Order{Correction: preferHub}, "1 applied", "2 opened")
		discarded(f, 2, "2 discarded", "3 opened")
		retried(f, 3, preferNode, "3 applied")
		ordered(f, byID(4), office.Order{Correction: preferHub, WithHeld: true}, "4 applied",
			"5 released", "6 released")
		ordered(f, byID(7), office.Order{Discard: true, WithHeld: true}, "7 discarded", "8 discarded", "9 discarded")
		allSettled(f)
		f.HQ.Expect("SELECT town FROM shop WHERE id % 10 = 1 ORDER BY id", "three", "H", "H")
	})
}

func TestABadCorrectionChangesNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET town = 'H'")
		f.Node("a").Write("UPDATE shop SET town = 'A' WHERE id = 11")
		f.Node("b").Write("UPDATE shop SET town = 'B'")
		inTurn(f, "a", "b")
		for text, want := range map[string]string{
			"shop.id=9":      "reject 2: the correction does not fit: it changes 2 rows",
			"shop.village=x": `no column "village"`,
			"shop:11.town=x": "does not change shop", "shops.town=x": "no table", "visit.note=x": "no row of visit",
			"shop.owed=lots": "holds numbers",
		} {
			_, err := f.Hub.Rejects.Settle(t.Context(), byID(1, 2), office.Order{Correction: typedSet(text)})
			if !errors.Is(err, rejects.ErrCorrection) || !strings.Contains(err.Error(), want) {
				t.Errorf("--set %s gives %v, want %q", text, err, want)
			}
		}
		before := f.Rejects()
		failed := retried(f, 1, rejects.Correction{
			Prefer: rejects.PreferNode, Typed: rejects.Typed{Null: []string{"shop.name"}},
		}, "1 failed")
		if after := f.Rejects(); failed[0].Reject.Kind != rejects.Constraint || after[0].Message != before[0].Message ||
			after[0].History != nil {
			t.Errorf("it failed as %+v, and is now %+v", failed[0], after[0])
		}
		f.HQ.Expect("SELECT DISTINCT town FROM shop", "H")
		expectLog(f)
	})
}

func TestOnRejectPause(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", shopRulesWith("on_reject: pause"))
		a := f.Node("a")
		a.Write("INSERT INTO visit VALUES (700, 12, 'before')")
		a.Write("INSERT INTO visit VALUES (210, 12, 'a reject that does not pause')")
		overLimit(f)
		a.Write("INSERT INTO visit VALUES (701, 12, 'same file')")
		f.Node("b").Write("INSERT INTO visit VALUES (702, 21, 'other node')")
		f.Settle(1)
		a.Write("INSERT INTO visit VALUES (703, 12, 'next file')")
		f.Settle(2)
		f.Expect("a open collision", "a open constraint")
		const arrived = "SELECT id FROM visit WHERE id >= 700 ORDER BY id"
		f.HQ.Expect(arrived, "700", "702")
		a.Expect(arrived, "700", "701", "703")
		a.Expect("SELECT state FROM satchel_rejects", "open", "open")
		discarded(f, 1, "1 discarded")
		retried(f, 2, asItIs, "2 failed")
		f.Settle(1)
		f.HQ.Expect(arrived, "700", "702")
		retried(f, 2, typedSet("shop.owed=1"), "2 applied")
		allSettled(f)
		f.HQ.Expect(arrived, "700", "701", "702", "703", "900")
	})
}

func TestAnOrderThatIsCutOffReportsWhatItDid(t *testing.T) {
	t.Parallel()
	for point, struck := 1, true; struck; point++ {
		f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
		overLimit(f)
		f.Node("a").Write("INSERT INTO line VALUES (901, 900, 1, 1)", "UPDATE shop SET owed = owed + 1 WHERE id = 11")
		f.Settle(1)
		f.HQ.Write("UPDATE shop SET credit = 1000")
		passed := 0
		ctx := fault.With(t.Context(), func(name string) error {
			if strings.HasSuffix(name, ":before") {
				passed++
				if passed == point {
					return errors.New("the disk is full")
				}
			}
			return nil
		})
		outcomes, err := f.Hub.Rejects.Settle(ctx, byID(1), office.Order{})
		struck = err != nil
		if len(outcomes)+len(f.Rejects()) != 2 || !struck && point == 1 {
			t.Fatalf("at commit %d it reports %+v, %v, and leaves %+v", point, outcomes, err, f.Rejects())
		}
		_, err = f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Node: "a"}, office.Order{})
		f.Must(err)
		allSettled(f)
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "501")
	}
}

func TestTwoOperatorsApplyARejectOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.HQ.Write("UPDATE shop SET credit = 0")
		f.Node("a").Write("UPDATE shop SET owed = 7 WHERE id = 11")
		f.Settle(1)
		f.HQ.Write("UPDATE shop SET credit = 1000")
		var operators sync.WaitGroup
		var applied, closed atomic.Int32
		for range 4 {
			own, err := office.Open(t.Context(), f.Config(), office.Options{})
			f.Must(err)
			defer own.Close()
			operators.Add(1)
			go func() {
				defer operators.Done()
				outcomes, err := own.Rejects.Settle(t.Context(), byID(1), office.Order{By: "olga"})
				applied.Add(int32(len(outcomes)))
				if err != nil && strings.Contains(err.Error(), "it was applied by olga") {
					closed.Add(1)
				}
			}()
		}
		operators.Wait()
		if applied.Load() != 1 || closed.Load() != 3 {
			t.Errorf("%d applied it, and %d found it closed", applied.Load(), closed.Load())
		}
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "7")
	})
}
