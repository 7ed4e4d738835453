package office_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// sharedShop gives shop 11, which is a's, to b as well.
const sharedShop = "INSERT INTO cover VALUES ('b', 11)"

// shopRulesWith adds a key to the rules of the table shop.
func shopRulesWith(key string) string {
	return strings.Replace(fleettest.ShopRules, "  shop:\n", "  shop:\n    "+key+"\n", 1)
}

// onEngine picks the SQL for a hub.
func onEngine(engine fleettest.Engine, inSQLite, inPostgres string) string {
	if engine == fleettest.Postgres {
		return inPostgres
	}
	return inSQLite
}

func typedSet(texts ...string) rejects.Correction {
	return rejects.Correction{Typed: rejects.Typed{Set: texts}}
}

func typedSkip(texts ...string) rejects.Correction {
	return rejects.Correction{Typed: rejects.Typed{Skip: texts}}
}

var (
	asItIs      = rejects.Correction{}
	preferHub   = rejects.Correction{Prefer: rejects.PreferHub}
	preferNode  = rejects.Correction{Prefer: rejects.PreferNode}
	withNewKeys = rejects.Correction{Renumber: true}
	approved    = rejects.Correction{Approve: true}
)

// ordered carries out an order, and expects outcomes, each written as "ID ACTION".
func ordered(f *fleettest.Fleet, filter rejects.Filter, order office.Order, want ...string) []office.Outcome {
	f.T.Helper()
	order.By = "olga"
	outcomes, err := f.Hub.Rejects.Settle(f.T.Context(), filter, order)
	f.Must(err)
	var got []string
	for _, o := range outcomes {
		got = append(got, fmt.Sprint(o.Reject.ID, " ", o.Action))
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("the outcomes are %q, want %q\n%+v", got, want, outcomes)
	}
	return outcomes
}

func byID(ids ...int64) rejects.Filter { return rejects.Filter{IDs: ids} }

func retried(f *fleettest.Fleet, id int64, c rejects.Correction, want ...string) []office.Outcome {
	f.T.Helper()
	return ordered(f, byID(id), office.Order{Correction: c}, want...)
}

func discarded(f *fleettest.Fleet, id int64, want ...string) {
	f.T.Helper()
	ordered(f, byID(id), office.Order{Discard: true}, want...)
}

// inTurn has the hub take the work of each node in turn, and then tells all.
func inTurn(f *fleettest.Fleet, names ...string) {
	f.T.Helper()
	for _, name := range names {
		f.Sync(name)
		f.Cycle()
	}
	f.Sync()
}

// allSettled expects a fleet of shops to agree after a round, with no reject left.
func allSettled(f *fleettest.Fleet) {
	f.T.Helper()
	f.Settle(1)
	f.Expect()
	f.Converged()
}

// expectLog expects the conflict log, each entry written as "NODE COLUMN RULE RESULT [LOST]".
func expectLog(f *fleettest.Fleet, want ...string) {
	f.T.Helper()
	log, err := f.Hub.Rejects.Conflicts(f.T.Context(), rejects.Filter{}.Since)
	f.Must(err)
	var got []string
	for _, c := range log {
		got = append(got, fmt.Sprintf("%s %s %s %s %s", c.Node, c.Column, c.Rule, c.Result, c.Lost))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		f.T.Fatalf("the conflict log is %q, want %q", got, want)
	}
}

// neverTold fails the test if a node's rejects or requests quote a secret.
func neverTold(f *fleettest.Fleet, name, secret string) {
	f.T.Helper()
	told := f.Node(name).Text("SELECT * FROM satchel_rejects") + f.Node(name).Text("SELECT * FROM satchel_requests")
	if told == "" || strings.Contains(told, secret) {
		f.T.Fatalf("%s must be told something, but not %q: %q", name, secret, told)
	}
}
