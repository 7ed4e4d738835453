package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/rejects"
)

func TestNumericsAreNumbersAtNodes(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		`CREATE TABLE t (id int PRIMARY KEY, price numeric(10,2) DEFAULT 4, serial numeric(18));
		INSERT INTO t VALUES (1, 9, 999999999999999999), (2, 25, 1), (3, 1000, 2)`,
		"tables: {t: {send: all, compute: {gross: price * 1.2}}, sums: {send: all, key: n, query: 'SELECT 1 "+
			"AS n, sum(price) FROM t'}}")
	a := f.Add("a")
	a.Expect("SELECT id FROM t WHERE price > 100 OR price = '25.00' OR gross < 10.9 ORDER BY price DESC", "3", "2", "1")
	a.Expect("SELECT price / 2, serial FROM t WHERE id = 1", "4.5|999999999999999999")
	a.Write("UPDATE t SET price = price - 5.01, serial = serial + 1 WHERE price > 100", "INSERT INTO t (id) VALUES (4)")
	f.Settle(1)
	f.Expect()
	f.HQ.Expect("SELECT price::text, serial::text FROM t WHERE id > 2 ORDER BY id", "994.99|3", "4.00|NULL")
	a.Expect("SELECT sum FROM sums WHERE sum > 999", "1032.99")
	verified(f)
}

func TestWideNumericsNeedAChoiceAndAreNeverRoundedUnnoticed(t *testing.T) {
	t.Parallel()
	const long = "0.12345678901234567891"
	f := fleettest.New(t, fleettest.Postgres,
		"CREATE TABLE t (id int PRIMARY KEY, x numeric); INSERT INTO t VALUES (1, 1.50), (2, "+long+")", "")
	rules := func(form string) string { return "tables: {t: {send: all, types: {x: " + form + "}}}" }
	misfits := func() int {
		health, err := f.Hub.Health(t.Context())
		f.Must(err)
		return len(health.Tables[0].Misfits)
	}
	for text, want := range map[string]string{
		"tables: {t: {send: all}}": "types: {x: number}",
		rules("number"):            "t.x of row 2 has more than the 15 digits",
		rules("hex"):               "write one of: number, text, rounded",
		"tables: {t: {send: all, types: {id: text}}}":  "has only one form",
		"types: {numerc: text}\n" + rules("text"):      `did you mean "numeric"`,
		"tables: {t: {send: all, types: {z: number}}}": `"z"`,
	} {
		wantError(t, trySetup(f, text, office.SetupOptions{}), want)
	}

	f.HQ.Write("UPDATE t SET x = 2 WHERE id = 2")
	f.Setup(rules("number"))
	a := f.Add("a")
	a.Write("UPDATE t SET x = x / 7 WHERE id = 1")
	f.HQ.Write("UPDATE t SET x = " + long + " WHERE id = 2")
	f.Warnings()
	f.Settle(1)
	if found := f.Expect("a open constraint"); !strings.Contains(found[0].Detail, "15 digits") {
		t.Errorf("the reject says %q", found[0].Detail)
	}
	if warnings := f.Warnings(); misfits() != 1 || !strings.Contains(strings.Join(warnings, "\n"), "t.x has values") {
		t.Errorf("the rounding went unnoticed: %q", warnings)
	}

	f.Setup(rules("text"))
	f.Settle(1)
	a.Expect("SELECT x FROM t WHERE id = 2", long)
	f.Setup(rules("rounded"))
	f.Settle(1)
	a.Expect("SELECT x FROM t ORDER BY x", "0.12345678901234568", "1.5")
	if misfits() != 0 {
		t.Error("a choice to round leaves the misfit")
	}
	f.HQ.Expect("SELECT x::text FROM t WHERE id = 2", long)

	// That the node saw a rounded value is no conflict.
	f.HQ.Write("INSERT INTO t VALUES (3, " + long + "), (4, " + long + ")")
	f.Settle(1)
	a.Write("UPDATE t SET x = 5 WHERE id = 2")
	a.Write("DELETE FROM t WHERE id = 3")
	a.Write("UPDATE t SET id = 5 WHERE id = 4")
	f.Settle(1)
	f.Expect("a open constraint")
	f.HQ.Expect("SELECT id, x::text FROM t WHERE id > 1 ORDER BY id", "2|5", "5|"+long)
	verified(f)
}

func TestUnscaledKeysJoinHoweverTheyAreSpelled(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"number", "text"} {
		f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE size (id numeric PRIMARY KEY, rep text);
			CREATE TABLE shoe (id int PRIMARY KEY, size numeric REFERENCES size);
			INSERT INTO size VALUES (1.0, 'a'), (2.50, 'b'); INSERT INTO shoe VALUES (1, 1.00), (2, 2.5)`,
			"types: {numeric: "+form+"}\ntables: {size: {send: {param: name, by: rep}}, shoe: {send: {follow: size}}}")
		a := f.Add("a")
		const joined = "SELECT shoe.id FROM shoe JOIN size ON size = size.id ORDER BY 1"
		a.Expect(joined, "1")
		a.Write("INSERT INTO shoe SELECT 3, id FROM size")
		f.HQ.Write("UPDATE size SET id = 1.000 WHERE id = 1", "UPDATE size SET rep = 'a'",
			"INSERT INTO shoe VALUES (4, 2.500)")
		f.Settle(1)
		f.Expect()
		a.Expect(joined, "1", "2", "3", "4")
		verified(f)
	}
}

const ofEveryForm = `CREATE TABLE t (id uuid PRIMARY KEY, at timestamptz, day date, opens time,
	wait interval, facts jsonb,
		ok boolean, tags text[], price numeric(8,2), note text);
	CREATE TABLE child (id int PRIMARY KEY, t uuid REFERENCES t);
	INSERT INTO t VALUES ('00000000-0000-0000-0000-000000000abc', '2030-01-31 10:05:00.25+01', '2030-01-31',
		'09:05:00.25',
		'1 day 02:00:00', '{"c": "<grün>", "n": [1, 2]}', true, '{a,"b c"}', 12.50)`

const everyFormRules = "\ntables: {t: {send: all}, child: {send: all}}"

func TestValuesTakeTheFormsOfEachFramework(t *testing.T) {
	t.Parallel()
	const (
		id      = "00000000-0000-0000-0000-000000000abc"
		columns = "+at, +day, +opens, wait, facts, +ok, tags, price"
	)
	f := fleettest.New(t, fleettest.Postgres, ofEveryForm, everyFormRules)
	a := f.Add("a")
	for _, c := range []struct{ rules, want string }{
		{"framework: django",
			strings.ReplaceAll(id, "-", "") + `|2030-01-31 09:05:00.250000|2030-01-31|09:05:00.250000|` +
				`93600000000|{"c": "<gr\u00fcn>", "n": [1, 2]}|1|{a,"b c"}|12.5`},
		{"framework: rails", id + `|2030-01-31 09:05:00.250000|2030-01-31|2000-01-01 09:05:00.250000|` +
			`1 day 02:00:00|{"c":"\u003cgrün\u003e","n":[1,2]}|1|{a,"b c"}|12.5`},
		{"framework: prisma",
			id + `|2030-01-31T09:05:00.250+00:00|2030-01-31T00:00:00.000+00:00|1970-01-01T09:05:00.250+00:00|` +
				`1 day 02:00:00|{"c":"<grün>","n":[1,2]}|1|{a,"b c"}|12.5`},
		{"types: {uuid: blob, timestamptz: milliseconds, date: milliseconds, time: milliseconds, bool: letter, " +
			"array: json}",
			`x'00000000000000000000000000000abc'|1896080700250|1896048000000|32700250|` +
				`1 day 02:00:00|{"c": "<grün>", "n": [1, 2]}|t|["a","b c"]|12.5`},
		{"types: {numeric: text}", id + `|2030-01-31 09:05:00.25+00:00|2030-01-31|09:05:00.25|` +
			`1 day 02:00:00|{"c": "<grün>", "n": [1, 2]}|1|{a,"b c"}|12.50`},
	} {
		// Work in the earlier forms is pending while they change: some of it sent, and some not.
		const copyID = "'00000000000000000000000000000001'"
		a.Write("INSERT INTO t SELECT "+copyID+", "+columns+", 'copy' FROM t",
			"INSERT INTO child SELECT 1, id FROM t WHERE note IS NULL")
		f.Sync()
		f.Setup(c.rules + everyFormRules)
		f.Cycle()
		a.Write("UPDATE t SET note = 'pending' WHERE note IS NULL",
			"INSERT INTO child SELECT 2, id FROM t WHERE note = 'copy'")
		f.Sync()
		a.Expect("SELECT note FROM child JOIN t ON t = t.id ORDER BY child.id", "pending", "copy")
		a.Expect("SELECT id, "+columns+" FROM t WHERE note = 'pending'", c.want)
		f.Settle(1)
		f.Expect()
		f.HQ.Expect("SELECT count(*), count(DISTINCT (at, day, opens, wait, facts, ok, tags, price)), count(note) "+
			"FROM t", "2|1|2")
		a.Write("DELETE FROM child", "DELETE FROM t WHERE note = 'copy'", "UPDATE t SET note = NULL")
		f.Settle(1)
		f.Expect()
	}
	verified(f)
}

func TestAmbiguousValuesAreRejects(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		"CREATE TABLE t (id int PRIMARY KEY, wait interval, waits interval[], at timestamp, day date)",
		"tables: {t: {send: all}}")
	a := f.Add("a")
	ambiguous := []string{
		"wait) VALUES (1, 5400000000)", "wait) VALUES (2, '90')", "wait) VALUES (3, 1.5)", "waits) VALUES (4, '{90}')",
		"at) VALUES (5, 1896080700)", "at) VALUES (6, 2462532.5)", "day) VALUES (7, 20300131)",
	}
	for _, rest := range ambiguous {
		a.Write("INSERT INTO t (id, " + rest)
	}
	a.Write("INSERT INTO t (id, wait, waits) VALUES (8, '90 minutes', '{\"1 day\",00:00:05}'), (9, 0, NULL)")
	f.Settle(1)
	f.HQ.Expect("SELECT id, wait::text FROM t ORDER BY id", "8|01:30:00", "9|00:00:00")
	if found := f.Rejects(); len(found) != len(ambiguous) || !strings.Contains(found[0].Detail, "microseconds") {
		t.Fatalf("the rejects are %+v", found)
	}

	// The remedy that the reject names makes its retry apply.
	f.Setup("types: {interval: microseconds}\ntables: {t: {send: all}}")
	retried(f, 1, rejects.Correction{}, "1 applied")
	f.HQ.Expect("SELECT wait::text FROM t WHERE id = 1", "01:30:00")
}

func TestDefaultsThatStayAtTheHubFillNullableColumns(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE SEQUENCE numbers START 1000;
		CREATE TABLE t (id int PRIMARY KEY, no int DEFAULT nextval('numbers'), state text DEFAULT 'new')`,
		"tables: {t: {send: all}}")
	a := f.Add("a")
	a.Write("INSERT INTO t (id) VALUES (1)", "INSERT INTO t VALUES (2, 7, NULL), (3, 8, 'x')")
	a.Write("UPDATE t SET state = 'old' WHERE id = 1", "UPDATE t SET no = NULL WHERE id = 3")
	f.Settle(1)
	f.Expect()
	for _, db := range []*fleettest.DB{f.HQ, a} {
		db.Expect("SELECT * FROM t ORDER BY id", "1|1000|old", "2|7|NULL", "3|NULL|x")
	}

	// A row that the hub has had comes back with its NULL.
	backup := takeBackup(f)
	f.HQ.Write("INSERT INTO t VALUES (4, NULL, 'lost')")
	f.Settle(1)
	restoreFrom(f, backup)
	f.Settle(4)
	bringAllBack(f)
	f.HQ.Expect("SELECT * FROM t WHERE id = 4", "4|NULL|lost")
}

func TestRequestsTakeAndGiveTheNodesForms(t *testing.T) {
	t.Parallel()
	const id = "00000000000000000000000000000abc"
	f := fleettest.New(t, fleettest.Postgres, ofEveryForm, "framework: django"+everyFormRules+`
requests:
  delay: {args: [id, by], holds: {id: t}, sql: "UPDATE t SET at = at + :by::interval `+
		`WHERE id = :id RETURNING id, at, price"}`)
	a := f.Add("a")
	a.Write(`INSERT INTO satchel_requests (name, args) VALUES ('delay', '{"id": "` + id + `", "by": 3600000000}')`)
	f.Settle(1)
	a.Expect("SELECT result FROM satchel_requests", `[{"at":"2030-01-31 10:05:00.250000","id":"`+id+`","price":12.5}]`)
}

func TestUserVersionAndApplicationIDTravel(t *testing.T) {
	t.Parallel()
	const (
		rules = "tables: {note: {send: all}}"
		marks = "SELECT * FROM pragma_user_version, pragma_application_id"
	)
	f := fleettest.New(t, fleettest.SQLite,
		"CREATE TABLE note (id TEXT PRIMARY KEY); PRAGMA user_version = 7; PRAGMA application_id = 4242", rules)
	a, ahead := f.Add("a"), f.Add("ahead")
	a.Expect(marks, "7|4242")
	ahead.Script("PRAGMA user_version = 9")
	n := f.Open("ahead")
	f.Must(n.KeepMigrations(t.Context()))
	f.Must(n.Close())
	f.HQ.Script("PRAGMA user_version = 8")
	f.Setup(rules)
	f.Settle(1)
	a.Expect(marks, "8|4242")
	ahead.Expect(marks, "9|4242")
}
