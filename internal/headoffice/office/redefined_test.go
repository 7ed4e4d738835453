package office_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAViewRedefinedToRevealAnOmittedColumnStopsCycles(t *testing.T) {
	const rules = `tables:
  part: {send: all, omit: cost}
  tags: {send: all, key: id, columns: [id, figure], query: SELECT * FROM labels}`
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.New(t, engine, `CREATE TABLE part (id INTEGER PRIMARY KEY, price INT, cost INT);
			INSERT INTO part VALUES (1, 90, 55);
			CREATE VIEW labels AS SELECT id, price + 0 AS figure FROM part WHERE cost > 0`, rules)
		a := f.Add("a")
		f.HQ.Write("DROP VIEW labels", "CREATE VIEW labels AS SELECT id, cost + 0 AS figure FROM part")
		const cause = "made from the omitted column part.cost"
		_, err := f.Hub.Cycle(t.Context(), office.CycleOptions{})
		if !errors.Is(err, office.ErrDrift) || !strings.Contains(err.Error(), cause) {
			t.Errorf("the cycle gave %v", err)
		}
		_, err = f.Hub.Setup(t.Context(), office.SetupOptions{})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("setup gave %v", err)
		}
		f.Sync()
		a.Expect("SELECT figure FROM tags", "90")

		f.Setup(strings.Replace(rules, "[id, figure]", "id", 1))
		f.Setup(rules)
		f.HQ.Write("CREATE TABLE unrelated (id INT)")
		f.Settle(1)
		a.Expect("SELECT figure FROM tags", "55")
	})
}

func TestARedefinedFunctionMovesRowsAndValues(t *testing.T) {
	t.Parallel()
	define := func(name, body string) string {
		return "CREATE OR REPLACE FUNCTION " + name + "(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT " + body +
			"';"
	}
	const rules = `lists: {mine: "SELECT 'a', pick(1)"}
tables:
  listed: {send: {list: mine, by: id}}
  tested: {send: {where: id = outer_pick(1)}}
  computed: {send: all, compute: {picked: pick(id)}}`
	f := fleettest.New(t, fleettest.Postgres, define("pick", "n")+define("outer_pick", "pick(n)")+`
		CREATE TABLE listed (id int PRIMARY KEY); INSERT INTO listed VALUES (1), (2), (3);
		CREATE TABLE tested (id int PRIMARY KEY); INSERT INTO tested VALUES (1), (2), (3);
		CREATE TABLE computed (id int PRIMARY KEY); INSERT INTO computed VALUES (1)`, rules)
	a := f.Add("a")
	const all = "SELECT listed.id, tested.id, picked FROM listed, tested, computed"
	f.HQ.Write(define("pick", "n + 1"))
	f.Settle(1)
	a.Expect(all, "2|2|2")
	f.Migrate(define("pick", "n + 2"), rules)
	f.Settle(1)
	a.Expect(all, "3|3|3")
}
