package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

// These tests count work that must not grow faster than the job.

// singly has a node run a statement for each number # from 1, as a transaction
// each, with foreign keys off.
func singly(node *fleettest.DB, count int, statement string) {
	var script strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&script, "BEGIN; INSERT INTO satchel_begin (label) VALUES (NULL); %s; COMMIT;\n",
			strings.ReplaceAll(statement, "#", fmt.Sprint(i)))
	}
	node.Script("PRAGMA foreign_keys = OFF;" + script.String())
}

func numbers(count int) string {
	return fmt.Sprintf("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)", count)
}

// conflicting gives a an open conflict on each of that many visits, from 1001.
func conflicting(t *testing.T, engine fleettest.Engine, count int, script string) *fleettest.Fleet {
	f := fleettest.Shops(t, engine, "INSERT INTO visit "+numbers(count)+" SELECT 1000 + i, 11, 'first' FROM n;"+script,
		fleettest.ShopRules)
	f.HQ.Write("UPDATE visit SET note = 'hub' WHERE id > 1000")
	singly(f.Node("a"), count, "UPDATE visit SET note = 'node #' WHERE id = 1000 + #")
	f.Settle(1)
	return f
}

var preferNodeOrder = office.Order{Correction: rejects.Correction{Prefer: rejects.PreferNode}}

func TestRetriesShareCommits(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const count = 100
		f := conflicting(t, engine, count, "")
		commits := 0
		outcomes, err := f.Hub.Rejects.Settle(fault.With(t.Context(), func(point string) error {
			if point == "hub commit:before" {
				commits++
			}
			return nil
		}), rejects.Filter{Kind: rejects.Conflict}, preferNodeOrder)
		f.Must(err)
		if len(outcomes) != count || commits == 0 || commits > count/2 {
			t.Errorf("%d outcomes took %d commits", len(outcomes), commits)
		}
		f.Settle(1)
		f.Expect()
		f.Converged()
	})
}

func TestRetryThatSpoilsASharedCommit(t *testing.T) {
	spoilers := map[fleettest.Engine]string{
		fleettest.SQLite: "CREATE TRIGGER spoil AFTER UPDATE ON visit WHEN new.note = 'node 3' BEGIN " +
			"SELECT RAISE(ROLLBACK, 'no'); END",
		fleettest.Postgres: `CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
			CREATE CONSTRAINT TRIGGER spoil AFTER UPDATE ON visit INITIALLY DEFERRED FOR EACH ROW
				WHEN (new.note = 'node 3') EXECUTE FUNCTION spoil()`,
	}
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := conflicting(t, engine, 5, spoilers[engine])
		outcomes, err := f.Hub.Rejects.Settle(t.Context(), rejects.Filter{Kind: rejects.Conflict}, preferNodeOrder)
		f.Must(err)
		var actions []string
		for _, o := range outcomes {
			actions = append(actions, o.Action)
		}
		if got := strings.Join(actions, " "); got != "applied applied failed applied applied" {
			t.Errorf("the outcomes are %s", got)
		}
		f.HQ.Expect("SELECT note FROM visit WHERE id > 1000 ORDER BY id", "node 1", "node 2", "hub", "node 4", "node 5")
		f.Settle(1)
		f.Converged()
	})
}

// The validator sees a change once for each try of its transaction.
func TestRejectsCostFewTries(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const count = 300
		for _, every := range []int{2, 9, 150} {
			f := fleettest.Shops(t, engine,
				fmt.Sprintf("INSERT INTO visit %s SELECT 1000 + i * %d, 21, 'theirs' FROM n", numbers(count/every),
					every), fleettest.ShopRules)
			tries := 0
			f.Options.Validate = func(office.Change) error {
				tries++
				return nil
			}
			f.Load(fleettest.ShopRules)
			singly(f.Node("a"), count, "INSERT INTO visit VALUES (1000 + #, 11, 'mine')")
			f.Settle(1)
			if got := len(f.Rejects()); got != count/every || tries < count || tries > 5*count {
				t.Errorf("with one in %d colliding: %d rejects, after %d tries", every, got, tries)
			}
			f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'mine'", fmt.Sprint(count-count/every))
			f.Converged()

			// The next transaction's ids go on from those.
			f.Node("a").Write("INSERT INTO visit VALUES (210, 11, 'mine')")
			f.Settle(1)
			if all := f.Rejects(); all[len(all)-1].ID != int64(count/every+1) {
				t.Errorf("reject %d has the id %d", count/every+1, all[len(all)-1].ID)
			}
		}
	})
}

func TestCascadesInSetsSpareAnUnseenEdit(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		const count = 60
		f := fleettest.Shops(t, engine, fmt.Sprintf(`INSERT INTO visit %[1]s SELECT 1000 + i, 11, 'first' FROM n;
			INSERT INTO line %[1]s SELECT 10000 + i, 1000 + i, 1, 1 FROM n`, numbers(count)), fleettest.ShopRules)
		f.HQ.Write("UPDATE line SET quantity = 9 WHERE visit_id = 1041")
		singly(f.Node("a"), count, "DELETE FROM visit WHERE id = 1000 + #")
		f.Settle(1)
		f.Expect("a open conflict")
		f.HQ.Expect("SELECT visit_id, quantity FROM line WHERE visit_id > 1000", "1041|9")
		f.Converged()
	})
}
