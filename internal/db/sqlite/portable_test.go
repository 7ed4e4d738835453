package sqlite_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/testing/oldtest"
)

func memory(t *testing.T) *sqlite.Conn {
	t.Helper()
	c, err := sqlite.Memory(sqlite.AddTrialFunctions)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestWhichIndexesAreUnstable(t *testing.T) {
	c := memory(t)
	err := c.Script(`CREATE TABLE t (name TEXT, n INTEGER, x REAL, price DECIMAL(9, 2), day DATE, doc JSON, loose,
		near AS (round(x, 1)), via AS (near + 1), kept AS (round(x, 1)) STORED, shown TEXT AS (x));
		INSERT INTO t (name, n, x, price, doc) VALUES ('a', 1, 2.0, 3, '{}')`)
	if err != nil {
		t.Fatal(err)
	}
	for definition, want := range map[string]bool{
		"(x)": false, "(lower(name))": false, "(name || '-' || n)": false, "(x * 1.1)": false, "(round(x))": false,
		"(CAST(x * 100 AS INTEGER))": false, "(substr(day, 1, 7))": false, "(json_extract(doc, '$.a'))": false,
		"(n) WHERE x > 0.5": false, "(kept)": false, "(printf('%05d', n))": false, "(sqrt(x))": false,

		"(round(x, 2))": true, "(abs(ROUND(price, 1)) DESC)": true, "(x || '')": true, "(CAST(price AS TEXT))": true,
		"(length(n / 3.0))": true, "(lower(coalesce(x, 0)))": true, "(printf('%.2f', x))": true, "(loose || 'a')": true,
		"(n) WHERE round(t.x, 1) > 0": true, "(near)": true, "(via)": true, "(shown)": true, "(ln(x))": true,
		"(date(day))": true, "(strftime('%s', day, '+1 day'))": true, "(CAST(name AS REAL))": true,
		"(CASE WHEN n IN (1, 2) THEN x END || 'a')": true,
	} {
		if err := c.Script("DROP INDEX IF EXISTS i; CREATE INDEX i ON t " + definition); err != nil {
			t.Fatal(err)
		}
		table, err := c.DescribeTable("t")
		if err != nil {
			t.Fatal(err)
		}
		trial := sqlite.IndexTrial(table, table.Indexes[0])
		if (trial != "") != want {
			t.Errorf("%s: the trial is %q", definition, trial)
		}
		if trial == "" || definition == "(ln(x))" || definition == "(length(n / 3.0))" {
			continue
		}
		if _, err := c.Rows("SELECT " + trial + " FROM t"); err != nil {
			t.Errorf("%s: a plain row fails its trial: %v", definition, err)
		}
	}
}

func TestDatesThatPassTheirTrialAreTheSameInOlderVersions(t *testing.T) {
	values := strings.Fields(`NULL '' 'soon' 0 1893456000 1893456000.25 1893456000.9997 2462502.5 '2462502.93' -5 1e18
		'2030-01-31' '2023-02-29' '2024-02-29' '2030-04-31T10:00' '2030-01-15T24:00' '2030-12-31T23:59:59.9996' '10:20'
		'2030-01-15T10:20:30Z' '2030-01-15T10:20:30.5+02:00' '0000-01-01' '0200-03-01' '-0004-02-29'
			'9999-12-31T23:59:59'`)
	for i := range 300 {
		values = append(values, fmt.Sprintf("'2030-01-15 10:20:%02d.%06d'", i%60, i*7919%1000*1000+i%3*371))
	}
	var rows []string
	for _, v := range values {
		rows = append(rows, "("+v+")")
	}
	fill := "CREATE TABLE t (at); INSERT INTO t VALUES " + strings.Join(rows, ", ") + ";"
	for call, everyday := range map[string]bool{
		"date(at)": true, "time(at)": true, "datetime(at)": true, "strftime('%s', at)": true,
		"strftime('%Y-%W %j', at)": true,
		"date(at, '+1 month')":     true, "date(at, 'start of month', 'weekday 1')": true,
		"datetime(at, '-90 minutes')": true,
		"date(at, 'unixepoch')":       false, "datetime(at, 'unixepoch')": false, "strftime('%f', at)": false,
		"CAST(julianday(at) * 86400000 + 0.5 AS INTEGER)": false, "strftime('%F', at)": false,
		"date(at, 'auto')": false,
	} {
		c := memory(t)
		if err := c.Script(fill + "CREATE INDEX i ON t (" + call + ")"); err != nil {
			t.Fatal(err)
		}
		table, err := c.DescribeTable("t")
		if err != nil {
			t.Fatal(err)
		}
		trial := sqlite.IndexTrial(table, table.Indexes[0])
		for _, version := range []sqlite.Version{sqlite.Oldest, sqlite.Common, 40} {
			theirs := strings.Split(oldtest.Find(t, version).Run(":memory:", fill+"SELECT quote("+call+") FROM t"),
				"\n")
			refused := 0
			for i, v := range values {
				row, err := c.Row("SELECT quote("+call+"), "+trial+" FROM t WHERE rowid = ?", int64(i+1))
				if err != nil {
					refused++
				} else if row[0] != theirs[i] {
					t.Errorf("%s of %s is %s, and in %s %s", call, v, row[0], version, theirs[i])
				}
			}
			if everyday && refused > 15 {
				t.Errorf("%s refuses %d rows", call, refused)
			}
		}
	}
}

func TestNeedsAgreeWithOlderVersions(t *testing.T) {
	for _, version := range []sqlite.Version{sqlite.Oldest, sqlite.Common, 40} {
		shell := oldtest.Find(t, version)
		for _, sql := range []string{
			"SELECT 1 - -1 > 0, 'a->b', coalesce(1, 2)", "SELECT iif(1, 2, 3)", "SELECT iif(1, 2)",
			"SELECT '{}' ->> 'a'",
			"SELECT 1 IS DISTINCT FROM 2", "SELECT 1_000", "SELECT unixepoch()", "SELECT concat(1, 2)",
			"SELECT floor(1.5)",
			"SELECT 1 ORDER BY 1 NULLS LAST", "SELECT count(*) FILTER (WHERE 1)",
			"SELECT count(*) FILTER (WHERE 1) OVER ()",
			"SELECT * FROM (SELECT 1) FULL JOIN (SELECT 2)", "WITH a AS MATERIALIZED (SELECT 1) SELECT * FROM a",
			"SELECT group_concat(1 ORDER BY 1)", "CREATE TABLE t (a INT) STRICT", "CREATE TABLE t (strict, b)",
			"CREATE TABLE t (a, b GENERATED ALWAYS AS (a))", "SELECT sum(1) OVER (ORDER BY 1 GROUPS CURRENT ROW)",
		} {
			output, err := shell.Try(":memory:", sql)
			if needs := sqlite.NeedsOf(sql).Version(); (needs <= version) != (err == nil) {
				t.Errorf("%s is said to need %s, and %s gives %q", sql, needs, version, output)
			}
		}
	}
}

func TestMathFunctionsAreThoseOfOtherBuilds(t *testing.T) {
	shell, c := oldtest.Find(t, 40), memory(t)
	calls := []string{"pi()", "log(2, 8)", "log(1, 8)", "pow(2, '10')", "pow(NULL, 0)", "mod(7, 0)", "mod(-7.5, 2)",
		"atan2(1, 2)"}
	for name := range strings.FieldsSeq("ceil floor trunc ln log log2 exp sqrt sin acos tanh atanh radians degrees") {
		for argument := range strings.FieldsSeq("2 2.0 -1.5 0.25 0 1000 '7' '2.5' 'x' x'31' NULL") {
			calls = append(calls, name+"("+argument+")")
		}
	}
	var script strings.Builder
	for _, call := range calls {
		fmt.Fprintf(&script, "SELECT typeof(%s), %[1]s;\n", call)
	}
	for i, line := range strings.Split(shell.Run(":memory:", script.String()), "\n") {
		row, err := c.Row(fmt.Sprintf("SELECT typeof(%s), coalesce(%[1]s, 0) * 1.0", calls[i]))
		if err != nil {
			t.Fatal(err)
		}
		class, text, _ := strings.Cut(line, "|")
		want, _ := strconv.ParseFloat(text, 64) // NULL counts as 0
		if row[0] != class || math.Abs(row[1].(float64)-want) > 1e-13*math.Abs(want) {
			t.Errorf("%s is %v, and elsewhere %s", calls[i], row, line)
		}
	}
}

func TestSoundex(t *testing.T) {
	row, err := memory(t).Row(`SELECT soundex('Robert'), soundex(' tymczak'), soundex('Ashcraft'), soundex('Pfister'),
		soundex('Lee'), soundex(12), soundex(NULL)`)
	if got := fmt.Sprint(row); err != nil || got != "[R163 T522 A226 P236 L000 ?000 ?000]" {
		t.Errorf("got %s, %v", got, err)
	}
}
