package office_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// expectReplicas checks their order. Each is written as its name, its count of rows, and a * if it is current.
func expectReplicas(f *fleettest.Fleet, filter office.ReplicaFilter, want string) []office.Replica {
	f.T.Helper()
	replicas, err := f.Hub.Routing.Replicas(f.T.Context(), filter)
	f.Must(err)
	var got []string
	for _, r := range replicas {
		got = append(got, fmt.Sprint(r.Node, r.Rows, map[bool]string{true: "*"}[r.Current]))
	}
	if strings.Join(got, " ") != want {
		f.T.Errorf("the replicas of %+v are %q, want %q", filter, got, want)
	}
	return replicas
}

func confirmAt(f *fleettest.Fleet, name string) {
	for range 2 {
		f.Sync(name)
		f.Cycle()
	}
}

func TestReplicasOfARow(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11)", fleettest.ShopRules)
		row := func(table string, key any) office.ReplicaFilter {
			return office.ReplicaFilter{Table: table, Key: []any{key}}
		}
		expectReplicas(f, row("shop", "11"), "a1* b1*")
		f.HQ.Write("UPDATE shop SET town = 'new' WHERE id = 11")
		expectReplicas(f, row("shop", 11), "a1 b1")
		expectReplicas(f, row("visit", 110), "a1* b1*")
		f.Cycle()
		confirmAt(f, "b")
		expectReplicas(f, row("shop", 11), "b1* a1")
		expectReplicas(f, row("shop", 12), "a1*")

		f.HQ.Write("INSERT INTO cover VALUES ('b', 12)")
		f.Cycle()
		expectReplicas(f, row("shop", 12), "a1* b1")
		f.HQ.Write("DELETE FROM cover WHERE shop_id = 12")
		f.Cycle()

		// A row that changes hands with its parent has not reached the new holder yet.
		f.HQ.Write("UPDATE shop SET region_id = 3 WHERE id = 12")
		expectReplicas(f, row("line", 1200), "c1")
		f.Cycle()
		expectReplicas(f, row("line", 1200), "c1")
		confirmAt(f, "c")
		expectReplicas(f, row("line", 1200), "c1*")

		for _, missing := range []office.ReplicaFilter{row("shop", 99), {Table: "shops"}} {
			if _, err := f.Hub.Routing.Replicas(t.Context(), missing); !errors.Is(err, office.ErrNotFound) {
				t.Errorf("%+v gave %v", missing, err)
			}
		}
	})
}

func TestReplicasOfATable(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "INSERT INTO cover VALUES ('b', 11); DELETE FROM visit WHERE shop_id > 30",
			fleettest.ShopRules)
		f.Ticket("invited")
		f.Cycle()
		expectReplicas(f, office.ReplicaFilter{Table: "visit"}, "b3* a2*")
		f.HQ.Write("UPDATE item SET price = 9 WHERE id = 1")
		f.Cycle()
		f.Pass(2 * time.Hour)
		confirmAt(f, "c")
		f.Must(f.Hub.Nodes.Revoke(t.Context(), "b"))
		expectReplicas(f, office.ReplicaFilter{Table: "item"}, "c3* a3")
		expectReplicas(f, office.ReplicaFilter{Table: "visit"}, "a2*")
		expectReplicas(f, office.ReplicaFilter{}, "c0* a0")
		expectReplicas(f, office.ReplicaFilter{Table: "item", Fresh: time.Hour}, "c3*")
	})
}

func TestReplicasThatCallOftenAndOnTimeComeFirst(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	for hour := range 12 {
		f.Pass(time.Hour)
		f.Sync("c")
		if hour%3 == 0 {
			f.Sync("b")
		}
		if hour < 4 {
			f.Sync("a")
		}
		f.Cycle()
	}
	r := expectReplicas(f, office.ReplicaFilter{}, "c0* b0* a0*")
	if r[0].Calls != 12 || r[0].Interval.Round(time.Hour) != time.Hour ||
		r[1].Interval.Round(time.Hour) != 3*time.Hour || r[1].Late || !r[2].Late {
		t.Errorf("got %+v", r)
	}
}
