package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// Fields have plots, and a plot has a keeper. Only the hub has surveys; only node b has their bills.
const (
	estateSchema = `
CREATE TABLE field (code TEXT PRIMARY KEY, name TEXT);
CREATE TABLE plot (id TEXT PRIMARY KEY, field TEXT REFERENCES field ON DELETE CASCADE
	ON UPDATE CASCADE, keeper TEXT, crop TEXT);
CREATE TABLE survey (id TEXT PRIMARY KEY, field TEXT REFERENCES field ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE bill (id TEXT PRIMARY KEY, survey TEXT REFERENCES survey ON DELETE CASCADE);
CREATE TABLE gate (id TEXT PRIMARY KEY, field TEXT);
CREATE TABLE memo (field TEXT, body TEXT);
INSERT INTO field VALUES ('n', 'North'), ('s', 'South');
INSERT INTO plot VALUES ('n1', 'n', 'a', 'rye'), ('s1', 's', 'b', 'oats');
INSERT INTO gate VALUES ('g1', 'n')`
	estateRules = `tables:
  field: {send: all}
  plot: {send: {param: name, by: keeper}}
  bill: {send: {param: clerk}, accept: none}
  gate: {send: all}`
	plots = "SELECT id, field FROM plot ORDER BY id"
)

// Beds and their sowings have their field's key in their own.
const (
	beds = `;
CREATE TABLE bed (field TEXT REFERENCES field ON UPDATE CASCADE, n INTEGER, PRIMARY KEY (field, n));
CREATE TABLE sowing (field TEXT, n INTEGER, year INTEGER, PRIMARY KEY (field, n, year), FOREIGN KEY (field, n)
	REFERENCES bed ON UPDATE CASCADE);
INSERT INTO bed VALUES ('n', 1); INSERT INTO sowing VALUES ('n', 1, 1)`
	bedRules = "\n  bed: {send: all}\n  sowing: {send: all}"
)

func fieldRules(keys string) string {
	return strings.Replace(estateRules, "field: {send: all", "field: {send: all, "+keys, 1)
}

func TestForeignKeysActionsAreJudged(t *testing.T) {
	const (
		drop     = "a off: DELETE FROM field WHERE code = 'n'"
		rename   = "a off: UPDATE field SET code = 'x' WHERE code = 'n'"
		surveyed = "hq: INSERT INTO survey VALUES ('v', 'n')"
	)
	untouched := rows("n1|n", "s1|s")
	tell(t, estateSchema, estateRules, []story{
		{name: "a delete of what it holds", steps: []string{drop}, query: plots, rows: rows("s1|s")},
		{
			name:  "a child that has since reached another node",
			rules: estateRules + "\n  survey: {send: [{param: name, by: id}, {follow: plot, by: plot}]}",
			schema: estateSchema + "; ALTER TABLE survey ADD COLUMN plot TEXT; " +
				"INSERT INTO survey VALUES ('a', 'n', 's1'); UPDATE plot SET keeper = 'c' WHERE id = 's1'",
			steps: []string{"b: SELECT 1", "hq: UPDATE plot SET keeper = 'b' WHERE id = 's1'", "cycle", drop},
			query: "SELECT id FROM survey",
		},
		{
			name: "an unseen child whose key the node goes on to use",
			steps: []string{
				"hq: INSERT INTO plot VALUES ('n2', 'n', 'a', 'flax')", "a: DELETE FROM field WHERE code = 'n'",
				"a: INSERT INTO plot VALUES ('n2', 's', 'a', 'hops')",
			},
			rejects: []string{"a open conflict", "a open collision"}, query: plots, rows: rows("n1|n", "n2|n", "s1|s"),
		},
		{
			name: "a delete into an unlisted table", steps: []string{surveyed, drop}, rejects: aConflict,
			why: "only the hub has", query: plots, rows: untouched,
			then: func(f *fleettest.Fleet) {
				neverTold(f, "a", "survey")
				retried(f, 1, preferNode, "1 applied")
				expectLog(f, orphanLogged, `a * prefer node NULL ['{"field":"n","id":"v"}']`)
			},
		},
		{
			name: "a table that is made after set-up",
			steps: []string{
				"hq: CREATE TABLE map (field TEXT REFERENCES field ON DELETE SET NULL); INSERT INTO map VALUES ('n')",
				drop,
			},
			rejects: aConflict, query: "SELECT * FROM map", rows: rows("n"),
		},
		{
			name: "rows that may just go", rules: fieldRules("cascade: [survey]"), steps: []string{surveyed, drop},
			query: "SELECT * FROM survey",
			then:  func(f *fleettest.Fleet) { expectLog(f, "a * cascade NULL ['rows of survey: 1']", orphanLogged) },
		},
		{
			name: "through them into a listed table", rules: fieldRules("cascade: [survey]"),
			steps:   []string{surveyed + "; INSERT INTO bill VALUES ('due', 'v')", drop},
			rejects: aDenied, query: "SELECT id FROM bill", rows: rows("due"),
		},
		{name: "a new key for what it holds", steps: []string{rename}, query: plots, rows: rows("n1|x", "s1|s")},
		{name: "the same with foreign keys on", steps: []string{"a: UPDATE field SET code = 'x' WHERE code = 'n'"},
			query: plots, rows: rows("n1|x", "s1|s")},
		{
			name: "a new key for another's rows", steps: []string{"a: UPDATE field SET code = 'x' WHERE code = 's'"},
			rejects: aDenied, query: plots, rows: untouched,
			then: func(f *fleettest.Fleet) {
				retried(f, 1, approved, "1 applied")
				f.HQ.Expect(plots, "n1|n", "s1|x")
			},
		},
		{
			name:  "a new key for rows that it may not change",
			rules: strings.Replace(estateRules, "by: keeper}", "by: keeper}, accept: [insert, delete]", 1),
			steps: []string{rename}, rejects: aDenied, query: plots, rows: untouched,
		},
		{
			name: "a new key that moves rows", rules: strings.Replace(estateRules, "{param: name, by: keeper}",
				"[{param: name, by: keeper}, {param: name, by: field}]", 1),
			steps: []string{"a off: UPDATE field SET code = 'b' WHERE code = 'n'", "b: SELECT 1"}, rejects: aDenied,
			why: "would move", query: plots, rows: untouched,
		},
		{
			name:    "a new key for unseen rows",
			steps:   []string{"hq: INSERT INTO plot VALUES ('n2', 'n', 'a', 'hops')", rename},
			rejects: aConflict, query: plots, rows: rows("n1|n", "n2|n", "s1|s"),
		},
		{name: "a new key for rows with other news", steps: []string{"hq: UPDATE plot SET crop = 'hops'", rename},
			query: plots, rows: rows("n1|x", "s1|s")},
		{
			name:  "read-only rows that may just go, with foreign keys on",
			steps: []string{"hq: UPDATE plot SET crop = 'hops'", "a: DELETE FROM field WHERE code = 'n'"},
			rules: strings.Replace(fieldRules("cascade: [plot]"), "by: keeper}", "by: keeper}, accept: none", 1),
			query: plots, rows: rows("s1|s"),
		},
		{
			name:  "children that move away after the delete",
			steps: []string{drop + "; UPDATE plot SET field = 's'"}, query: plots, rows: rows("n1|s", "s1|s"),
		},
		{
			name: "a new key through two levels", schema: estateSchema + beds, rules: estateRules + bedRules,
			steps: []string{"a: UPDATE field SET code = 'x' WHERE code = 'n'"}, query: "SELECT * FROM sowing",
			rows: rows("x|1|1"),
		},
		{
			name: "the same by hand", schema: estateSchema + beds, rules: estateRules + bedRules,
			steps: []string{rename + "; UPDATE bed SET field = 'x'", "a off: UPDATE sowing SET field = 'x'"},
			query: "SELECT * FROM sowing", rows: rows("x|1|1"),
		},
		{
			name: "a request for a row that has followed a new key",
			schema: estateSchema + "; CREATE TABLE deed (field TEXT PRIMARY KEY REFERENCES field " +
				"ON UPDATE CASCADE, seal TEXT); INSERT INTO deed VALUES ('n', '')",
			rules: estateRules + "\n  deed: {send: all}\n" +
				"requests: {seal: {args: [f], holds: {f: deed}, sql: UPDATE deed SET seal = 'wax' WHERE field = :f}}",
			steps:   []string{rename, `a: INSERT INTO satchel_requests (name, args) VALUES ('seal', '{"f": "n"}')`},
			rejects: aConflict, why: "another key", query: "SELECT * FROM deed", rows: rows("x|"),
		},
		{name: "a new key for unlisted rows", steps: []string{surveyed, rename}, rejects: aConflict, query: plots,
			rows: untouched},
	})
}

func TestWhatTriggersDeleteIsJudged(t *testing.T) {
	const (
		drop  = "a: DELETE FROM field WHERE code = 'n'"
		gates = "SELECT id FROM gate ORDER BY id"
		memos = "SELECT body FROM memo ORDER BY 1"
	)
	tidyGates := trigger("tidy", "BEFORE DELETE ON field", "DELETE FROM gate WHERE field = old.code")
	tidyMemos := trigger("tidy", "AFTER DELETE ON field", "DELETE FROM memo WHERE field = old.code")
	newMemos := trigger("make", "AFTER INSERT ON field", "INSERT INTO memo VALUES (new.code, 'new')")
	newGates := trigger("make", "AFTER INSERT ON field", "INSERT INTO gate VALUES (new.code, new.code)")
	both := func(a, b [2]string) [2]string { return [2]string{a[0] + ";" + b[0], a[1] + ";" + b[1]} }
	newGate := []string{
		"b: INSERT INTO gate VALUES ('g2', 'n')", "sync b", "cycle", drop, "a: UPDATE field SET name = 'Sud'",
	}
	memo := []string{"hq: INSERT INTO memo VALUES ('n', 'wet')", drop}
	tell(t, estateSchema, estateRules, []story{
		{name: "rows that it had seen", triggers: tidyGates,
			steps: []string{"a: INSERT INTO gate VALUES ('g2', 'n')", drop}, query: gates},
		{
			name: "rows that it had not, and the node wins", triggers: tidyGates, steps: newGate, rejects: aConflict,
			why: "a trigger", query: gates, rows: rows("g1", "g2"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferNode, "1 applied")
				f.HQ.Expect(gates)
				expectLog(f, `a * prefer node NULL ['{"field":"n","id":"g2"}']`)
			},
		},
		{
			name: "rows that it had not, and the hub wins", triggers: tidyGates, steps: newGate, rejects: aConflict,
			query: gates, rows: rows("g1", "g2"),
			then: func(f *fleettest.Fleet) {
				retried(f, 1, preferHub, "1 applied")
				f.HQ.Expect("SELECT (SELECT count(*) FROM gate), (SELECT count(*) FROM field), (SELECT count(*) "+
					"FROM plot)", "2|2|2")
			},
		},
		{
			name: "rows that were reloaded as they were", triggers: tidyGates,
			steps: []string{"hq: DELETE FROM gate; INSERT INTO gate VALUES ('g1', 'n')", drop}, query: gates,
		},
		{
			name:     "on an update",
			triggers: trigger("tidy", "AFTER UPDATE ON field", "DELETE FROM plot WHERE field = old.code"),
			steps:    []string{"a: UPDATE field SET name = 'sold' WHERE code = 's'"}, rejects: aConflict, query: plots,
			rows: rows("n1|n", "s1|s"),
		},
		{
			name: "what their foreign keys set off", triggers: tidyGates,
			rules: estateRules + "\n  lock: {send: all, accept: none}",
			schema: estateSchema + "; CREATE TABLE lock (id TEXT PRIMARY KEY, gate TEXT REFERENCES gate ON DELETE " +
				"SET NULL); INSERT INTO lock VALUES ('k', 'g1')",
			steps: []string{drop}, rejects: aDenied, query: "SELECT gate FROM lock", rows: rows("g1"),
		},
		{
			name: "rows that may just go with those that it deletes", triggers: tidyGates, steps: []string{drop},
			query: "SELECT id FROM lock",
			schema: estateSchema + "; CREATE TABLE lock (id TEXT PRIMARY KEY, gate TEXT REFERENCES gate " +
				"ON DELETE CASCADE); INSERT INTO lock VALUES ('k', 'g1')",
			rules: strings.Replace(estateRules, "gate: {send: all", "gate: {send: all, cascade: [lock]", 1),
		},
		{name: "unlisted rows", triggers: tidyMemos, steps: memo, rejects: aConflict, why: "only the hub has",
			query: memos, rows: rows("wet")},
		{name: "unlisted rows that may just go", rules: fieldRules("cascade: [memo]"), triggers: tidyMemos, steps: memo,
			query: memos},
		{
			name: "unlisted rows, and others are made", triggers: both(tidyMemos, newMemos), rejects: aConflict,
			query: memos, rows: rows("new", "wet"),
			steps: []string{"hq: INSERT INTO memo VALUES ('n', 'wet')", drop,
				"a: INSERT INTO field VALUES ('e', 'East')"},
		},
		{
			name: "rows that it had not, and their keys are used again", triggers: both(tidyGates, newGates),
			steps: []string{"hq: UPDATE gate SET field = 's'; INSERT INTO gate VALUES ('e', 'n')",
				drop + "; INSERT INTO field VALUES ('e', 'East')"},
			rejects: aConflict, why: "a trigger", query: "SELECT field FROM gate WHERE id = 'e'", rows: rows("n"),
		},
		{
			name: "rows that it works out anew",
			triggers: trigger("sum", "AFTER UPDATE ON plot",
				`DELETE FROM memo; INSERT INTO memo VALUES (new.field, new.crop);
				DELETE FROM gate WHERE id = 'g1'; INSERT INTO gate VALUES ('g1', new.crop)`),
			steps: []string{"hq: UPDATE plot SET crop = 'flax' WHERE id = 's1'", "a: UPDATE plot SET crop = 'hops'",
				"a: UPDATE plot SET crop = 'kale'"},
			query: memos, rows: rows("kale"),
		},
	})
}

func TestRowsThatTheHubMakesAreNotTheNodes(t *testing.T) {
	const (
		requests = `
requests:
  sow: {args: [p], holds: {p: plot}, sql: "UPDATE plot SET crop = 'weeds' WHERE id = :p"}
  give: {allow: all, sql: "INSERT INTO plot VALUES ('gift', 's', 'b', 'rye')"}`
		sow   = `a: INSERT INTO satchel_requests (name, args) VALUES ('sow', '{"p": "gift"}')`
		plant = "a: INSERT INTO plot VALUES ('n2', 'n', 'a', 'rye')"
		gift  = "SELECT crop FROM plot WHERE id = 'gift'"
	)
	share := trigger("share", "AFTER INSERT ON plot",
		"INSERT INTO plot SELECT 'gift', 's', 'b', 'rye' WHERE new.keeper = 'a'")
	tell(t, estateSchema, estateRules+requests, []story{
		{name: "by a trigger", triggers: share, steps: []string{plant, sow}, rejects: aDenied, query: gift,
			rows: rows("rye")},
		{
			name: "by a trigger, a cycle earlier", triggers: share, steps: []string{plant, "sync a", "cycle", sow},
			rejects: aDenied, query: gift, rows: rows("rye"),
		},
		{name: "by a request", steps: []string{"a: INSERT INTO satchel_requests (name) VALUES ('give')", sow},
			rejects: aDenied, query: gift, rows: rows("rye")},
		{
			name: "in place of its insert",
			rules: strings.Replace(estateRules, "by: keeper}", `by: keeper},
    instead: {insert: "INSERT INTO plot VALUES (:new.id, 'n', 'b', 'rye'), ('gift', 's', 'b', 'rye')"}`, 1) + requests,
			steps:   []string{plant, "sync a", "cycle", "a: UPDATE plot SET crop = 'hops' WHERE id = 'n2'", sow},
			rejects: aDenied, query: "SELECT crop FROM plot WHERE id IN ('gift', 'n2') ORDER BY id",
			rows: rows("rye", "hops"),
		},
	})
}

func TestATriggerMaySwallowAWrite(t *testing.T) {
	// instead returns a trigger that runs some SQL in place of a write.
	instead := func(event, when, sql string) [2]string {
		return [2]string{
			"CREATE TRIGGER divert BEFORE " + event + " WHEN " + when + " BEGIN " + sql + "; SELECT raise(IGNORE); END",
			"CREATE FUNCTION divert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + sql + "; RETURN NULL; END $$;" +
				"CREATE TRIGGER divert BEFORE " + event + " FOR EACH ROW WHEN (" + when + ") EXECUTE FUNCTION divert()",
		}
	}
	tell(t, estateSchema, estateRules, []story{
		{
			name: "a delete", triggers: instead("DELETE ON field", "old.code = 'n'",
				"UPDATE field SET name = 'sold' WHERE code = old.code"),
			steps: []string{"a: DELETE FROM gate; DELETE FROM field WHERE code = 'n'"},
			query: "SELECT name, plot.id, (SELECT count(*) FROM gate) FROM field JOIN plot ON field = code " +
				"WHERE code = 'n'", rows: rows("sold|n1|0"),
			then: func(f *fleettest.Fleet) {
				f.Node("a").Expect("SELECT name, id FROM field JOIN plot ON field = code", "sold|n1")
			},
		},
		{
			name:     "an insert",
			triggers: instead("INSERT ON gate", "new.field = 's'", "INSERT INTO memo VALUES (new.field, new.id)"),
			steps:    []string{"a: INSERT INTO gate VALUES ('g2', 's'), ('g3', 'n')"},
			query:    "SELECT id FROM gate UNION ALL SELECT 'memo ' || body FROM memo ORDER BY 1",
			rows:     rows("g1", "g3", "memo g2"),
			then: func(f *fleettest.Fleet) {
				f.Same("a", "gate", "SELECT * FROM gate")
				expectLog(f, `a * trigger NULL ['{"insert":{"field":"s","id":"g2"}}']`)
			},
		},
		{
			name: "an update", triggers: instead("UPDATE ON plot", "new.crop = 'weeds'",
				"INSERT INTO memo VALUES (old.field, new.crop)"),
			steps: []string{"a: UPDATE plot SET crop = 'weeds'; UPDATE gate SET field = 's'"},
			query: "SELECT crop, gate.field FROM plot, gate WHERE keeper = 'a'", rows: rows("rye|s"),
			then: func(f *fleettest.Fleet) { f.Node("a").Expect("SELECT crop FROM plot", "rye") },
		},
		{
			name: "no trigger, but two rows with one key", rules: estateRules + "\n  memo: {send: all, key: [field]}",
			steps: []string{"hq: INSERT INTO memo VALUES ('n', 'wet')", "cycle", "sync a",
				"hq: INSERT INTO memo VALUES ('n', 'wet')", "a: DELETE FROM memo"},
			rejects: aConflict, query: "SELECT count(*) FROM memo", rows: rows("2"),
		},
	})
}
