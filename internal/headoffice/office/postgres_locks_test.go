package office_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const (
	bins = `CREATE TABLE bin (id int PRIMARY KEY, count int NOT NULL);
		INSERT INTO bin SELECT generate_series(1, 12), 0;
		CREATE TABLE pick (id text PRIMARY KEY, bin int REFERENCES bin DEFERRABLE INITIALLY DEFERRED)`
	binRules = "tables: {bin: {send: all, merge: {count: add}}, pick: {send: all}}"
)

// busy has that many applications each run one transaction after another. stop returns how many they ran.
func busy(f *fleettest.Fleet, count int, transaction func(*rand.Rand) string) (stop func() int64) {
	var applications errgroup.Group
	var stopped atomic.Bool
	var done atomic.Int64
	for i := range count {
		conn, err := pgx.Connect(f.T.Context(), f.HQ.Address)
		f.Must(err)
		random := rand.New(rand.NewPCG(uint64(i), 0))
		applications.Go(func() error {
			defer conn.Close(context.Background())
			for ; !stopped.Load(); done.Add(1) {
				if _, err := conn.Exec(f.T.Context(), transaction(random)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return func() int64 {
		stopped.Store(true)
		f.Must(applications.Wait())
		return done.Load()
	}
}

func TestPostgresLockDelaysOnlyTheWorkThatNeedsIt(t *testing.T) {
	t.Parallel()
	for name, work := range map[string]string{
		"row":            "UPDATE bin SET count = count + 1 WHERE id = 1",
		"deferred check": "INSERT INTO pick VALUES ('p', 1); UPDATE bin SET count = count + 1 WHERE id = 3",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.Postgres, bins, binRules)
			a := f.Add("a")
			a.Write("UPDATE bin SET count = count + 100 WHERE id = 4")
			a.Write(work)
			a.Write("UPDATE bin SET count = 1000 WHERE id = 5")
			f.Add("b").Write("UPDATE bin SET count = count + 10 WHERE id = 2")
			application := session(t, f)
			application("BEGIN; SELECT FROM bin WHERE id = 1 FOR UPDATE")
			f.Settle(1)
			f.Node("b").Expect("SELECT sum(count) FROM bin", "110")
			if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "locked") {
				t.Errorf("the warnings are %q", warnings)
			}
			application("COMMIT")
			f.Settle(1)
			f.Expect()
			f.Node("b").Expect("SELECT sum(count) FROM bin", "1111")
		})
	}
}

func TestPostgresLocksThatDelayNothing(t *testing.T) {
	t.Parallel()
	const scans = `; CREATE TABLE scan (id int PRIMARY KEY, bin int) PARTITION BY RANGE (id);
		CREATE TABLE scan_early PARTITION OF scan FOR VALUES FROM (0) TO (10); INSERT INTO scan VALUES (1, 0)`
	const partition = "CREATE TABLE scan_late PARTITION OF scan FOR VALUES FROM (10) TO (20); " +
		"INSERT INTO scan VALUES (11, 0)"
	for name, c := range map[string]struct{ before, held, scans string }{
		"a row beside a new partition":     {partition, "UPDATE scan SET bin = 1 WHERE id = 1", "2"},
		"a reader of a table with a lapse": {"ALTER TABLE scan_early DISABLE TRIGGER USER", "TABLE scan", "1"},
		"a table without changes":          {"SELECT", "LOCK scan", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.Postgres, bins+scans, "tables: {bin: {send: all}, scan: {send: all}}")
			a := f.Add("a")
			f.HQ.Write(c.before)
			application := session(t, f)
			application("BEGIN; " + c.held)
			a.Write("UPDATE bin SET count = 5 WHERE id = 1")
			f.HQ.Write("UPDATE bin SET count = 7 WHERE id = 2")
			f.Settle(1)
			a.Expect("SELECT sum(count) FROM bin", "12")
			a.Expect("SELECT count(*) FROM scan", c.scans)
			application("COMMIT")
			f.HQ.Write("UPDATE scan SET bin = 3")
			f.Settle(1)
			a.Expect("SELECT DISTINCT bin FROM scan", "3")
		})
	}
}

func TestPostgresOrderedApplicationsMeetNoDeadlock(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, bins, binRules)
	increments := func(ids []int) (sql string) {
		for _, id := range ids {
			sql += fmt.Sprintf("UPDATE bin SET count = count + 1 WHERE id = %d;", id+1)
		}
		return sql
	}
	a, random := f.Add("a"), rand.New(rand.NewPCG(1, 1))
	stop := busy(f, 4, func(random *rand.Rand) string {
		return increments(slices.Sorted(slices.Values(random.Perm(12)[:3]))) + "SELECT pg_sleep(0.002)"
	})
	const rounds = 8
	for range rounds {
		a.Write(increments(random.Perm(12)[:4]))
		a.Write(increments(random.Perm(12)[:4]))
		f.Settle(1)
	}
	transactions := stop()
	f.Settle(1)
	f.Expect()
	a.Expect("SELECT sum(count) FROM bin", fmt.Sprint(3*transactions+8*rounds))
	t.Log(transactions, "transactions of applications;", len(f.Warnings()), "cycles left the node waiting")
}

func TestPostgresRowInDemandStarvesNoNode(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, bins, binRules)
	f.Add("a").Write("UPDATE bin SET count = count + 1 WHERE id = 1")
	f.Sync()
	stop := busy(f, 5, func(*rand.Rand) string {
		return "SELECT FROM bin WHERE id = 1 FOR UPDATE; SELECT pg_sleep(0.03)"
	})
	defer stop()
	f.Await("the node's change", func() bool {
		f.Cycle()
		return f.HQ.Text("SELECT count FROM bin WHERE id = 1") == "1"
	})
}

// A reader that comes while the command waits for a table gets through although the
// transaction that is in the command's way stays open.
func TestPostgresCommandsLetReadersThrough(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]func(context.Context, *office.Hub) error{
		"uninstall": func(ctx context.Context, h *office.Hub) error { return h.Uninstall(ctx) },
		"migrate": func(ctx context.Context, h *office.Hub) error {
			const script = "SET lock_timeout = 0; ALTER TABLE pick ADD note text; ALTER TABLE bin ADD note text"
			_, err := h.Setup(ctx, office.SetupOptions{Migration: script})
			return err
		},
		"mend": func(ctx context.Context, h *office.Hub) error {
			_, err := h.Cycle(ctx, office.CycleOptions{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, fleettest.Postgres, bins, binRules)
			f.HQ.Write("ALTER TABLE bin DISABLE TRIGGER USER")
			report, reader := session(t, f), session(t, f)
			report("BEGIN; UPDATE bin SET count = 1 WHERE id = 1")
			outcome := make(chan error, 1)
			go func() { outcome <- command(t.Context(), f.Hub) }()
			f.Await("the command to wait", func() bool {
				return f.HQ.Text("SELECT 1 FROM pg_locks WHERE relation = 'bin'::regclass AND NOT granted "+
					"AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") != ""
			})
			reader("SET lock_timeout = '5s'; TABLE bin; TABLE pick")
			report("COMMIT")
			f.Must(<-outcome)
		})
	}
}

func TestPostgresDryRunWaitsForNoApplication(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		bins+"; CREATE TABLE aisle (id int PRIMARY KEY); INSERT INTO aisle VALUES (1)", binRules)
	f.Add("a", "count=0")
	f.HQ.Write("UPDATE bin SET count = 1 WHERE id = 1")
	session(t, f)("BEGIN; UPDATE bin SET count = 2 WHERE id = 2; DELETE FROM pick; DELETE FROM aisle; " +
		"TABLE satchel_next_id")
	f.Load("tables: {bin: {send: {param: count, by: count}}, aisle: {send: all}}")
	report, err := f.Hub.Setup(t.Context(), office.SetupOptions{DryRun: true})
	f.Must(err)
	if len(report.Moves) != 2 || report.Moves[0].Gains != 1 || report.Moves[1].Loses != 1 {
		t.Errorf("the moves are %+v", report.Moves)
	}
}
