package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

const gauges = `CREATE TABLE gauge (id INTEGER PRIMARY KEY, reading TEXT); INSERT INTO gauge VALUES (1, '5'), (2, '50');
	CREATE TABLE memo (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO memo VALUES (1, '')`

// asNumber is SQL that fails for a reading which is none.
var asNumber = map[fleettest.Engine]string{
	fleettest.SQLite: "json_extract(reading, '$')", fleettest.Postgres: "reading::int",
}

func TestARowForWhichARuleFailsStopsNothing(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		rules := fmt.Sprintf(`tables:
  memo: {send: all}
  gauge: {send: [{where: "%[1]s < 10"}, {where: id > 100}], compute: {double: "2 * %[1]s"}}`, asNumber[engine])
		f := fleettest.New(t, engine, gauges, rules)
		a := f.Add("a")
		a.Write("INSERT INTO gauge (id, reading) VALUES (3, 'broken'), (101, 'broken')")
		f.Sync()
		a.Write("UPDATE gauge SET reading = 'worse' WHERE id = 3", "UPDATE memo SET body = 'mine'")
		f.Settle(1)
		f.Expect()
		const held = "SELECT id, double FROM gauge ORDER BY id"
		a.Expect(held, "1|10", "101|NULL")
		f.HQ.Expect("SELECT body FROM memo", "mine")
		if warnings := strings.Join(f.Warnings(), "\n"); !strings.Contains(warnings, "rows of gauge") {
			t.Errorf("the warnings are %q", warnings)
		}
		f.Add("b").Expect(held, "1|10", "101|NULL")
		if report := f.Setup(rules); !strings.Contains(fmt.Sprint(report.Warnings),
			"fails for 2 of the rows of gauge") {
			t.Errorf("setup warns of %q", report.Warnings)
		}

		f.HQ.Write("UPDATE gauge SET reading = 'broken' WHERE id = 1", "UPDATE gauge SET reading = '70' WHERE id = 1",
			"UPDATE gauge SET reading = '4' WHERE id > 2")
		f.Setup(rules) // only the log has such values now
		f.Settle(1)
		a.Expect(held, "3|8", "101|8")
		f.Setup(rules)
		f.Warnings()
		f.Settle(1)
		if warnings := f.Warnings(); len(warnings) > 0 {
			t.Errorf("the warnings go on: %q", warnings)
		}
	})
}

func TestAQueryThatFailsStopsNoOtherTable(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, gauges, `tables:
  memo: {send: all}
  numbers: {send: all, key: id, query: "SELECT id, `+asNumber[engine]+` AS n FROM gauge"}`)
		a := f.Add("a")
		f.HQ.Write("UPDATE gauge SET reading = 'broken' WHERE id = 1")
		for _, body := range []string{"one", "two"} {
			f.HQ.Write("UPDATE memo SET body = '" + body + "'")
			_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
			wantError(t, err, "run the query of numbers")
			f.Sync()
			a.Expect("SELECT body, n FROM memo, numbers WHERE numbers.id = 1", body+"|5")
		}
		f.HQ.Write("UPDATE gauge SET reading = '6' WHERE id = 1")
		f.Settle(1)
		a.Expect("SELECT n FROM numbers WHERE id = 1", "6")
	})
}

func TestPostgresTriggerThatFailsInPassingStopsOnlyItsNode(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, gauges+`;
		CREATE FUNCTION forward() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE connection_failure; END $$;
		CREATE TRIGGER forward AFTER INSERT ON gauge FOR EACH ROW EXECUTE FUNCTION forward()`,
		"tables: {gauge: {send: all}, memo: {send: all}}")
	f.Add("a").Write("INSERT INTO gauge VALUES (3, '')")
	f.Add("b").Write("UPDATE memo SET body = 'through'")
	f.Sync()
	_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
	wantError(t, err, "connection_failure")
	f.Sync()
	f.Node("a").Expect("SELECT body FROM memo", "through")
	expectStalled(f, "a", "cannot run for now")
	f.HQ.Write("DROP TRIGGER forward ON gauge")
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT count(*) FROM gauge", "3")
}

func TestVerifyComparesWhatNodesCompute(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE line (id INTEGER PRIMARY KEY, n INTEGER, weight DOUBLE PRECISION,
			total INTEGER GENERATED ALWAYS AS (n * 3) STORED, half DOUBLE PRECISION GENERATED ALWAYS
				AS (weight + weight) STORED);
			INSERT INTO line (id, n, weight) VALUES (1, 0, 0.1), (2, 5, NULL)`, "tables: {line: {send: all}}")
		_, err := f.Hub.Nodes.Verify(t.Context(), false)
		f.Must(err)
		// As if the expression had been mistranslated.
		f.HQ.Write("UPDATE satchel_meta SET data = replace(data, '* 3', '* 4')")
		_, err = f.Hub.Nodes.Verify(t.Context(), false)
		wantError(t, err, "line.total of row 2 is 15 at the hub, and nodes compute 20")
	})
}
