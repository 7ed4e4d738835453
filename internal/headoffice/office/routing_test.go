package office_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

var routingSeeds = flag.Int("routing-seeds", 3, "how many random workloads TestSubsets plays on each engine")

// No foreign key is declared, so that rows come and go in any order, and dangle.
const routedSchema = `
CREATE TABLE beat (who TEXT NOT NULL, zone INTEGER NOT NULL, PRIMARY KEY (who, zone));
CREATE TABLE place (code TEXT PRIMARY KEY, name TEXT);
CREATE TABLE firm (id INTEGER PRIMARY KEY, zone INTEGER, owner TEXT, place TEXT, open INTEGER, name TEXT, remark TEXT);
CREATE TABLE job (firm INTEGER NOT NULL, n INTEGER NOT NULL, open INTEGER, name TEXT, PRIMARY KEY (firm, n));
CREATE TABLE part (id INTEGER PRIMARY KEY, firm INTEGER, n INTEGER, place TEXT, name TEXT)`

// choice is a way to send a table, and the same as a test in plain SQL. In the
// test, FIRM, JOB and PART stand for the node's rows of those tables.
type choice struct{ send, test string }

const (
	inZone  = "zone IN (SELECT zone FROM beat WHERE who = :node)"
	ofFirm  = "firm IN (SELECT id FROM FIRM)"
	ofJob   = "EXISTS (SELECT 1 FROM JOB WHERE j.firm = part.firm AND j.n = part.n)"
	byFirms = "code IN (SELECT place FROM FIRM)"
)

var choices = map[string][]choice{
	"firm": {
		{"{list: zones, by: zone}", inZone},
		{"[{list: zones, by: zone, where: open = 1}, {param: name, by: owner}]",
			inZone + " AND open = 1 OR owner = :node"},
		{"{param: zone, by: zone}",
			"CAST(zone AS TEXT) IN (SELECT value FROM satchel_params WHERE node = :node AND name = 'zone')"},
		{"[{where: open = 0}, {list: bosses}]", "open = 0 OR :node IN (SELECT who FROM beat WHERE zone = 0)"},
		{"[{where: 'zone BETWEEN 1 AND 2 AND :node = firm.owner AND (open = 1 OR open IS NULL)'}, " +
			"{where: 'name = :node'}]",
			"zone BETWEEN 1 AND 2 AND owner = :node AND (open = 1 OR open IS NULL) OR name = :node"},
		{"all", "1 = 1"},
	},
	"job": {
		{"{follow: firm, by: firm}", ofFirm},
		{"{follow: firm, by: firm, where: open = 1}", ofFirm + " AND open = 1"},
		{"{where: n = 1}", "n = 1"},
	},
	"part": {
		{"{follow: job, by: [firm, n]}", ofJob},
		{"[{follow: job, by: [firm, n], accept: none}, {follow: firm, by: firm, where: n = 0}]",
			ofJob + " OR n = 0 AND " + ofFirm},
	},
	"place": {
		{"{referenced_by: firm, by: place}", byFirms},
		{"[{referenced_by: firm, by: place}, {referenced_by: part, by: place}]",
			byFirms + " OR code IN (SELECT place FROM PART)"},
	},
}

var routedTables = []string{"firm", "job", "part", "place"}

type workload struct {
	*fleettest.Fleet
	random *rand.Rand
	chosen map[string]choice
	omit   bool
}

// TestSubsets changes rows, lists, parameters and rules at random, and after
// every step holds each node against its subset as plain SQL works it out.
func TestSubsets(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		for seed := range *routingSeeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				w := &workload{Fleet: fleettest.New(t, engine, routedSchema, ""),
					random: rand.New(rand.NewPCG(uint64(seed), 0)), chosen: map[string]choice{}}
				for range 60 {
					w.HQ.Write(w.statement())
				}
				w.chooseRules(routedTables...)
				w.Add("a", "zone=1")
				w.Add("b", "zone=1", "zone=2")
				for range 25 {
					w.step()
					w.Settle(1)
					w.check()
				}
			})
		}
	})
}

func (w *workload) pick(options ...string) string { return options[w.random.IntN(len(options))] }

func (w *workload) chooseRules(tables ...string) {
	for _, table := range tables {
		w.chosen[table] = choices[table][w.random.IntN(len(choices[table]))]
	}
	rules := "lists: {zones: 'SELECT who, zone FROM beat', bosses: 'SELECT who FROM beat WHERE zone = 0'}\ntables:\n"
	for _, table := range routedTables {
		rules += fmt.Sprintf("  %s:\n    send: %s\n", table, w.chosen[table].send)
		if table == "firm" && w.omit {
			rules += "    omit: [remark]\n"
		}
	}
	w.T.Log(rules)
	w.Setup(rules)
}

// statement returns a write that fails on neither engine.
func (w *workload) statement() string {
	text := w.pick(
		"INSERT INTO beat VALUES (WHO, SMALL) ON CONFLICT DO NOTHING",
		"DELETE FROM beat WHERE zone = SMALL AND who = WHO",
		"INSERT INTO place VALUES (CODE, NAME) ON CONFLICT DO NOTHING", "DELETE FROM place WHERE code = CODE",
		"UPDATE place SET name = NAME WHERE code = CODE",
		"INSERT INTO firm VALUES (ID, SMALL, WHO, CODE, FLAG, NAME, NAME) ON CONFLICT DO NOTHING",
		"INSERT INTO firm VALUES (ID, SMALL, NULL, NULL, 1, NAME, NULL) ON CONFLICT (id) DO UPDATE "+
			"SET zone = excluded.zone",
		"DELETE FROM firm WHERE id = ID", "UPDATE firm SET zone = SMALL WHERE id = ID",
		"UPDATE firm SET owner = WHO, name = NAME WHERE id = ID",
		"UPDATE firm SET place = CODE WHERE zone = SMALL", "UPDATE firm SET open = FLAG, remark = NAME WHERE id = ID",
		"UPDATE firm SET id = 7 WHERE id = ID AND 7 NOT IN (SELECT id FROM firm)", "DELETE FROM firm WHERE id = 7",
		"INSERT INTO job VALUES (ID, SMALL, FLAG, NAME) ON CONFLICT DO NOTHING",
		"INSERT INTO job SELECT id, SMALL, 1, NAME FROM firm WHERE 1 = 1 ON CONFLICT DO NOTHING",
		"DELETE FROM job WHERE firm = ID", "UPDATE job SET open = FLAG WHERE n = SMALL",
		"UPDATE job SET name = NAME WHERE firm = ID",
		"INSERT INTO part VALUES (ID * 10 + SMALL, ID, SMALL, CODE, NAME) ON CONFLICT DO NOTHING",
		"INSERT INTO part VALUES (ID * 10 + SMALL, ID, 0, NULL, NAME) ON CONFLICT DO NOTHING",
		"DELETE FROM part WHERE firm = ID AND n = SMALL", "UPDATE part SET firm = ID WHERE n = SMALL",
		"UPDATE part SET place = CODE, name = NAME WHERE firm = ID",
	)
	return placeholder.ReplaceAllStringFunc(text, func(word string) string { return w.pick(samples[word]...) })
}

var (
	placeholder = regexp.MustCompile(`\b(WHO|SMALL|CODE|FLAG|ID|NAME)\b`)
	samples     = map[string][]string{
		"WHO": {"'a'", "'b'", "'c'", "'nobody'"}, "SMALL": {"0", "1", "2"}, "CODE": {"'p'", "'q'", "'r'", "'s'"},
		"FLAG": {"0", "1", "1", "NULL"}, "ID": {"1", "2", "3", "4", "5"}, "NAME": {"'x'", "'y'", "'z'", "NULL"},
	}
)

func (w *workload) step() {
	for range 1 + w.random.IntN(8) {
		switch n := w.random.IntN(30); {
		case n == 0:
			w.omit = !w.omit
			w.chooseRules()
		case n < 3:
			w.chooseRules(w.pick(routedTables...))
		case n == 3:
			w.Must(w.Hub.Nodes.SetParams(w.T.Context(), w.pick(w.Names...),
				office.Params{"zone": {w.pick("0", "1", "2"), w.pick("0", "1", "2")}}))
		case n == 4 && !slices.Contains(w.Names, "c"):
			w.Add("c")
		case n == 5:
			w.Cycle()
		case n < 12:
			// Much of what a node tries is not its to do, and must leave no trace.
			if sql := w.statement(); !strings.Contains(sql, "beat") {
				name := w.pick(w.Names...)
				w.T.Log(name, sql, w.Node(name).Try(sql))
			}
		default:
			sql := w.statement()
			w.T.Log(sql)
			w.HQ.Write(sql)
		}
	}
}

func (w *workload) check() {
	w.T.Helper()
	held := map[string]string{}
	for _, table := range routedTables {
		test := strings.NewReplacer("FIRM", held["firm"], "JOB", held["job"], "PART", held["part"]).
			Replace(w.chosen[table].test)
		held[table] = fmt.Sprintf("(SELECT * FROM %s WHERE %s) j", table, test)
		columns := "*"
		if table == "firm" && w.omit {
			columns = "id, zone, owner, place, open, name"
		}
		for _, name := range w.Names {
			w.Same(name, table, fmt.Sprintf("SELECT %s FROM %s WHERE %s", columns, table, test))
		}
	}
}
