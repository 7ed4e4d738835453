package office_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/site/node"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const (
	hubState  = "SELECT data FROM satchel_meta WHERE name = 'state'"
	nodeState = "SELECT data FROM satchel_node WHERE name = 'state'"
)

// ownObjects describes Satchel's tables and indexes in a database, with their columns.
func ownObjects(db *fleettest.DB) []string {
	if strings.HasPrefix(db.Address, "postgres") {
		return db.Lines(`SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable)
			FROM information_schema.columns WHERE table_name LIKE 'satchel%'
			UNION SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'satchel%' ORDER BY 1`)
	}
	return db.Lines(`SELECT m.name, c.name, c.type, c."notnull", c.pk FROM sqlite_master m, pragma_table_info(m.name) c
		WHERE m.name LIKE 'satchel%'
		UNION SELECT type, name, tbl_name, '', '' FROM sqlite_master WHERE name LIKE 'satchel%' ORDER BY 1, 2`)
}

// loggedValue matches a log's column for one of the user's. Those go by what a table once had.
var loggedValue = regexp.MustCompile(`^satchel_log(_\d+)?[| ][a-z]\d+[| ]`)

func expectSameObjects(t *testing.T, migrated, made *fleettest.DB) {
	t.Helper()
	got, want := ownObjects(migrated), ownObjects(made)
	for _, line := range slices.Concat(got, want) {
		inMigrated, inMade := slices.Contains(got, line), slices.Contains(want, line)
		if inMigrated != inMade && !loggedValue.MatchString(line) {
			t.Errorf("%s: after a migration %v, in a new database %v", line, inMigrated, inMade)
		}
	}
}

func TestMigratedTablesAreThoseOfNewOnes(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		old, rules := fullSample(t, engine)
		old.Load(rules)
		old.Names = []string{"silent"}
		old.Settle(3)
		old.Setup(rules)
		expectSameObjects(t, old.Node("silent"), old.Add("new"))

		// The same tables, which get the same ids.
		made, _ := fullSample(t, engine)
		made.Load(rules)
		made.Must(made.Hub.Uninstall(t.Context()))
		made.Setup(strings.Replace(rules, "  cover: {send: {where: driver = :node}, accept: none}\n", "", 1))
		made.Setup(rules)
		made.Cycle()
		expectSameObjects(t, old.HQ, made.HQ)
	})
}

func TestAnUpgradeRenewsTheTriggers(t *testing.T) {
	const sqliteTriggers = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY 1"
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		query, drop := sqliteTriggers, "SELECT 'DROP TRIGGER ' || name FROM sqlite_master WHERE type = 'trigger'"
		if engine == fleettest.Postgres {
			const functions = " FROM pg_proc WHERE proname LIKE 'satchel%' " +
				"AND prorettype = 'trigger'::regtype ORDER BY 1"
			query, drop = "SELECT proname, prosrc"+functions,
				"SELECT 'DROP FUNCTION ' || proname || ' CASCADE'"+functions
		}
		expectLogsKept(f, rules)
		if f.Node("busy").Text(sqliteTriggers) != f.Add("new").Text(sqliteTriggers) {
			t.Error("the node's triggers are not those of a new node")
		}
		renewed := f.HQ.Text(query)
		f.HQ.Write(f.HQ.Lines(drop)...)
		f.Cycle()
		if f.HQ.Text(query) != renewed {
			t.Error("the hub's triggers were not those that it makes anew")
		}
	})
}

// expectLogsKept settles a full sample's node that has work at every stage, and looks for
// what was only in its log or the hub's.
func expectLogsKept(f *fleettest.Fleet, rules string) {
	f.T.Helper()
	f.Load(rules)
	f.Names = []string{"busy"}
	f.Settle(2)
	sampleConverged(f)
	f.Node("busy").Expect("SELECT town FROM shop WHERE region_id = 2 ORDER BY id", "in the log", "in the hub's log")
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note LIKE 'busy: %'", "6")
	for _, warning := range f.Warnings() {
		if strings.Contains(warning, "lapse") {
			f.T.Error(warning)
		}
	}
}

func TestAMigrationThatIsCutOffLeavesOneFormatOrTheOther(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		writeConfig(f, rules)
		sites := []struct {
			db    *fleettest.DB
			state string
			open  func(strike func(string) error) error
		}{
			{f.HQ, hubState, func(strike func(string) error) error {
				h, err := office.Open(fault.With(t.Context(), strike), f.Config(), f.Options)
				if err != nil {
					return err
				}
				return h.Close()
			}},
			{f.Node("busy"), nodeState, func(strike func(string) error) error {
				n, _, err := node.Prepare(fault.With(t.Context(), strike), f.Node("busy").Address, false,
					node.Options{})
				if err != nil {
					return err
				}
				return n.Close()
			}},
		}
		cut := errors.New("cut off")
		for _, site := range sites {
			before := fmt.Sprint(site.db.Text(site.state), ownObjects(site.db))
			for _, side := range []string{":before", ":after"} {
				err := site.open(func(point string) error {
					if strings.HasSuffix(point, side) {
						return cut
					}
					return nil
				})
				unchanged := before == fmt.Sprint(site.db.Text(site.state), ownObjects(site.db))
				if !errors.Is(err, cut) || unchanged != (side == ":before") {
					t.Fatalf("cut off %s its commit: %v; unchanged: %v", side, err, unchanged)
				}
			}
		}
		expectLogsKept(f, rules)
	})
}

func TestManyMayOpenAnOldHubOrNodeAtOnce(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f, rules := fullSample(t, engine)
		writeConfig(f, rules)
		var group errgroup.Group
		for range 4 {
			group.Go(func() error {
				h, err := office.Open(t.Context(), f.Config(), f.Options)
				if err != nil {
					return err
				}
				_, err = h.Status(t.Context())
				return errors.Join(err, h.Close())
			})
			group.Go(func() error {
				n, err := client.Open(f.Node("busy").Address, client.Options{})
				if err != nil {
					return err
				}
				_, err = n.Status(t.Context())
				return errors.Join(err, n.Close())
			})
		}
		f.Must(group.Wait())
		expectLogsKept(f, rules)
	})
}

func TestALaterFormatIsRefused(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	const later = " SET data = json_set(data, '$.Format', 99) WHERE name = 'state'"
	f.HQ.Write("UPDATE satchel_meta" + later)
	f.Node("a").Write("UPDATE satchel_node" + later)
	f.Load(fleettest.ShopRules)
	_, atHub := f.Hub.Cycle(t.Context(), office.CycleOptions{})
	_, atNode := client.Open(f.Node("a").Address, client.Options{})
	for _, err := range []error{atHub, atNode} {
		if err == nil || !strings.Contains(err.Error(), "has format 99") ||
			!strings.Contains(err.Error(), "upgrade Satchel") {
			t.Errorf("got %v", err)
		}
	}
}

// writeConfig is Fleet.Load without opening the hub.
func writeConfig(f *fleettest.Fleet, rules string) {
	f.Must(os.WriteFile(f.Config(), fmt.Appendf(nil, "database: %q\n%s", f.HQ.Address, rules), 0o600))
}
