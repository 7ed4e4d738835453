package office_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

func TestPostgresRejectsOnlyTheAwkwardValue(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		`CREATE TABLE t (id int PRIMARY KEY, words text, code varchar(3), price numeric(5,2), small smallint,
			at timestamp(0), host inet);
		INSERT INTO t (id) SELECT generate_series(101, 110)`, "tables: {t: {send: all}}")
	a := f.Add("a")
	awkward := []struct {
		column, sql string
		value       any
	}{
		{"words", "CAST(x'610062' AS TEXT)", "a\x00b"}, {"words", "CAST(x'61ff' AS TEXT)", "a\xff"},
		{"code", "'abc '", "abc "},
		{"price", "'1.005'", 1.005}, {"price", "1000", 1000.0}, {"small", "40000", int64(40000)},
		{"at", "'2030-01-01 00:00:00.5'", "2030-01-01 00:00:00.5"}, {"host", "'nowhere'", "nowhere"},
	}
	for i, c := range awkward {
		a.Write(fmt.Sprintf("INSERT INTO t (id, %s) VALUES (%d, %s)", c.column, i+1, c.sql))
		a.Write(fmt.Sprintf("INSERT INTO t (id, words) VALUES (%d, 'good')", i+51))
		a.Write(fmt.Sprintf("UPDATE t SET %s = %s WHERE id = %d", c.column, c.sql, i+101))
	}
	f.Settle(1)
	f.HQ.Expect("SELECT count(*), count(words) FROM t", "18|8")
	found := f.Rejects()
	if len(found) != 2*len(awkward) {
		t.Fatalf("the rejects are %+v", found)
	}
	for i, r := range found {
		detail, err := f.Hub.Rejects.Detail(t.Context(), r.ID, 0, 1)
		f.Must(err)
		c, intact := awkward[i/2], false
		for _, column := range detail.Shown[0].Columns {
			intact = intact || column.Name == c.column && value.Same(column.Wrote.Value, c.value)
		}
		if !intact || r.Kind != "constraint" || !strings.Contains(r.Message, c.column) {
			t.Errorf("%s became %+v", c.sql, detail)
		}
	}
	verified(f)
}

func TestPostgresComparesInItsOwnTypes(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TYPE grade AS ENUM ('low', 'high');
		CREATE TABLE t (day date PRIMARY KEY, at timestamptz, price numeric(8,2), ok bool, seen timestamptz,
			top numeric, owed numeric(30,2), wait interval, grade grade);
		INSERT INTO t VALUES ('2030-01-31', NULL, 1, false, '2030-01-01Z', 1, 10000000000000000000.10, '1 hour', NULL)`,
		"types: {numeric: text}\n"+
			"tables: {t: {send: all, merge: {at: hub, price: hub, ok: hub, seen: max, top: max, owed: add, wait: "+
			"max, grade: max}}}")
	a, b := f.Add("a"), f.Add("b")
	a.Write(`UPDATE t SET at = '2030-02-01T10:00:00+01:00', price = 12.5, ok = 'true',
		seen = '2030-03-01 12:00+05:00', top = 10,
		owed = '10000000000000000000.30', wait = '10 hours', grade = 'high'`,
		"INSERT INTO t (day, price) VALUES ('2030/2/1', 1e1)")
	a.Write("UPDATE t SET price = 11 WHERE day = '2030/2/1'")
	b.Write(`UPDATE t SET at = '2030-02-01 09:00', price = '1.250e1', ok = 1, seen = '2030-03-01T08:00Z', top = 9.5,
		owed = '10000000000000000000.11', wait = '9 hours', grade = 'low'`)
	f.Settle(1)
	f.Expect()
	for _, db := range []*fleettest.DB{a, b} {
		db.Expect("SELECT day, +at, price, +ok, seen, top, owed, wait, grade, datetime(seen) FROM t ORDER BY day",
			"2030-01-31|2030-02-01 09:00:00+00:00|12.50|1|2030-03-01 "+
				"08:00:00+00:00|10|10000000000000000000.31|10:00:00|high|2030-03-01 08:00:00",
			"2030-02-01|NULL|11.00|NULL|NULL|NULL|NULL|NULL|NULL|NULL")
	}
	// Two spellings of one value lose nothing.
	expectLog(f, "b price hub '12.50' []", "b ok hub 1 []",
		"b seen max '2030-03-01 08:00:00+00:00' ['2030-03-01 07:00:00+00:00']",
		"b top max '10' ['9.5']", "b owed add '10000000000000000000.31' []", "b wait max '10:00:00' ['09:00:00']",
		"b grade max 'high' ['low']")
}

func TestPostgresPartitionsIdentitiesAndRoles(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE SCHEMA "Sales";
		CREATE TABLE "Sales".buyer (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, rep text, name text,
			loud text GENERATED ALWAYS AS (upper(name)) STORED, size int GENERATED ALWAYS AS (length(name)) STORED);
		CREATE TABLE pay (id serial, year int, buyer bigint, sum int, PRIMARY KEY (id, year)) PARTITION BY RANGE (year);
		CREATE TABLE pay_old PARTITION OF pay FOR VALUES FROM (0) TO (2030);
		CREATE TABLE pay_new PARTITION OF pay FOR VALUES FROM (2030) TO (2040);
		ALTER TABLE pay_old ADD FOREIGN KEY (buyer) REFERENCES "Sales".buyer;
		INSERT INTO "Sales".buyer (rep, name) VALUES ('a', 'ann'), ('b', 'bo');
		INSERT INTO pay (year, buyer, sum) VALUES (2029, 1, 1), (2030, 1, 2), (2030, 2, 3)`, "")
	const rules = "tables:\n  Sales.buyer: {send: {param: name, by: rep}}\n  pay: {send: {follow: Sales.buyer}}"
	f.Setup(rules)
	a := f.Add("a")
	same := func() {
		t.Helper()
		f.Settle(1)
		f.Same("a", "buyer", `SELECT * FROM "Sales".buyer WHERE rep = 'a'`)
		f.Same("a", "pay", `SELECT pay.* FROM pay JOIN "Sales".buyer b ON b.id = buyer WHERE rep = 'a'`)
	}
	app := *f.HQ
	app.Address = pgtest.As(f.HQ.Address, "postgres")
	role := "till" + app.Text("SELECT current_database()")
	app.Script("CREATE ROLE " + role + ` LOGIN; GRANT USAGE ON SCHEMA "Sales" TO ` + role +
		`; GRANT ALL ON pay, pay_old, pay_id_seq, "Sales".buyer TO ` + role)
	app.Address = pgtest.As(f.HQ.Address, role)
	wantError(t, app.Try("SELECT * FROM satchel_meta"), "permission denied")

	a.Write("INSERT INTO buyer (id, rep, name) SELECT id, 'a', 'cy' FROM satchel_next_id WHERE name = 'buyer'",
		"INSERT INTO pay VALUES (50, 2031, last_insert_rowid(), 4)", "UPDATE pay SET year = 2035 WHERE id = 1")
	a.Write("INSERT INTO pay VALUES (51, 2050, 1, 5)")
	app.Write(`INSERT INTO "Sales".buyer (rep, name) VALUES ('a', 'dee')`, "UPDATE pay SET year = 2001 WHERE id = 2",
		"INSERT INTO pay_old (year, buyer) VALUES (2002, 1)")
	same()
	f.Expect("a open constraint")
	a.Expect("SELECT loud, size FROM buyer ORDER BY name", "ANN|3", "CY|2", "DEE|3")
	app.Write("TRUNCATE pay_old")
	same()
	a.Expect("SELECT year FROM pay ORDER BY 1", "2031", "2035")

	// A new partition needs no set-up. Once all have the foreign key, so do nodes.
	const declared = "SELECT count(*) FROM pragma_foreign_key_list('pay')"
	a.Expect(declared, "0")
	f.HQ.Write("CREATE TABLE pay_far PARTITION OF pay FOR VALUES FROM (2040) TO (2060)",
		"INSERT INTO pay_far VALUES (52, 2041, 1, 6)")
	same()
	f.Migrate(`ALTER TABLE pay_new ADD FOREIGN KEY (buyer) REFERENCES "Sales".buyer;
		ALTER TABLE pay_far ADD FOREIGN KEY (buyer) REFERENCES "Sales".buyer`, rules)
	same()
	a.Expect(declared, "1")
	f.HQ.Write(`TRUNCATE "Sales".buyer CASCADE`)
	same()
	a.Expect("SELECT id FROM buyer UNION ALL SELECT id FROM pay")
}

func TestFloatNoiseIsNoCut(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, "CREATE TABLE t (id int PRIMARY KEY, money numeric(10,2)); "+
		"INSERT INTO t VALUES (1, 0.1), (2, 100.1), (3, 1), (4, 1)",
		"tables: {t: {send: all}}")
	a := f.Add("a")
	a.Write("UPDATE t SET money = money + 0.2 WHERE id = 1", "UPDATE t SET money = money - 100 WHERE id = 2")
	a.Write("UPDATE t SET money = money / 3.0 WHERE id = 3")
	a.Write("UPDATE t SET money = 1.000001 WHERE id = 4")
	f.Settle(1)
	f.Expect("a open constraint", "a open constraint")
	a.Expect("SELECT money FROM t", "0.3", "0.1", "1", "1")
	f.HQ.Expect("SELECT money::text FROM t ORDER BY id", "0.30", "0.10", "1.00", "1.00")
}
