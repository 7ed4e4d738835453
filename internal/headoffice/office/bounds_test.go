package office_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestATransactionPastTheLimitWaitsUntilThatIsRaised(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Options.MaxTransaction = 1 << 20
		f.Load(fleettest.ShopRules)
		f.Node("a").Write("INSERT INTO visit VALUES (1, 11, hex(zeroblob(300000))), (2, 11, hex(zeroblob(300000)))")
		f.Settle(2)
		expectStalled(f, "a", "a transaction has more than 1 MiB")
		f.Options.MaxTransaction = 0
		f.Load(fleettest.ShopRules)
		f.Settle(1)
		expectNoStall(f)
		f.HQ.Expect("SELECT sum(length(note)) FROM visit WHERE id < 3", "1200000")
	})
}

func TestRequestsWaitWhileTooManyResultsDo(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, "CREATE TABLE note (id INTEGER PRIMARY KEY)",
			"requests: {ask: {allow: all, sql: SELECT 1 AS n}}")
		a := f.Add("a")
		ask := func() {
			a.Write("INSERT INTO satchel_requests (name) VALUES ('ask')")
			f.Sync()
		}
		ask()
		f.Cycle()
		// As if the result were one of many.
		f.HQ.Write(`INSERT INTO satchel_notices (node, id, cycle, data) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL
			SELECT i + 1 FROM n WHERE i < 263000) SELECT 1, 1000 + i, 0, '{}' FROM n`)
		ask()
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{Only: office.Apply})
		f.Must(err)
		expectStalled(f, "a", "results that it has not fetched")
		f.HQ.Write("DELETE FROM satchel_notices WHERE id > 1000")
		f.Settle(1)
		expectNoStall(f)
		a.Expect("SELECT state FROM satchel_requests", "done", "done")
	})
}

func TestAFileThatKeepsArrivingDamagedIsAStall(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Node("a").Write("UPDATE shop SET owed = 7 WHERE id = 11")
		arriveDamaged := func() {
			f.Sync("a")
			for _, path := range uploadsOfA(f) {
				if !strings.Contains(path, ".0000000000.") { // its notes get through
					content, err := os.ReadFile(path)
					f.Must(err)
					f.Must(os.WriteFile(path, content[:len(content)-1], 0o600))
				}
			}
			f.Cycle()
			f.Cycle()
		}
		arriveDamaged()
		expectNoStall(f)
		arriveDamaged()
		expectStalled(f, "a", "keep arriving damaged")
		f.Settle(1)
		expectNoStall(f)
		f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", "7")
	})
}

func TestPostgresCycleThatWaitsForATableSaysSo(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, bins, binRules)
	f.Add("a")
	f.HQ.Write("UPDATE bin SET count = 1")
	application := session(t, f)
	application("BEGIN; LOCK bin")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := f.Hub.Cycle(ctx, office.CycleOptions{})
		ended <- err
	}()
	f.Await("the warning", func() bool {
		f.Pass(50 * time.Millisecond)
		return strings.Contains(fmt.Sprint(f.Warnings()), "the cycle waits")
	})
	expectStalled(f, "the cycle", "read bin")
	application("COMMIT")
	f.Must(<-ended)
	expectNoStall(f)
}
