package postgres_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
)

// oddSettings gives the database settings that change how values are written and read.
const oddSettings = `DO $$ DECLARE setting text; BEGIN
	FOREACH setting IN ARRAY ARRAY['DateStyle = German', 'TimeZone = ''Asia/Kathmandu''', 'extra_float_digits = -3',
		'bytea_output = escape', 'IntervalStyle = sql_standard'] LOOP
		EXECUTE format('ALTER DATABASE %I SET %s; SET %2$s', current_database(), setting);
	END LOOP; END $$;
	CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad'); CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0);
	CREATE EXTENSION citext;
	CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE SCHEMA far; CREATE EXTENSION cube SCHEMA far;
	CREATE TYPE pair AS (n int, word varchar(3)); CREATE TYPE pin AS (at point, note json);
	CREATE TYPE span AS RANGE (subtype = float8); CREATE DOMAIN route AS int[];`

var typeCases = []struct {
	declared string
	// rising has pairs of a spelling and its canonical value, lowest first.
	rising  []any
	refused []any
}{
	{"smallint", []any{"-32768", -32768, 2.0, 2, " 3.00 ", 3},
		[]any{32768, 1.5, "x", "1.000000000000000001", []byte{1}}},
	{"bigint", []any{math.MinInt64, math.MinInt64, "9223372036854775807", math.MaxInt64},
		[]any{"9223372036854775808", 1e19}},
	{"boolean", []any{"No", 0, 1.0, 1}, []any{2, "maybe"}},
	{"real", []any{0.1, 0.1, float64(float32(0.2)), 0.2, 3, 3.0, math.Inf(1), math.Inf(1), "nan", "NaN"},
		[]any{0.123456789, 16777217, 1e39, 1e-50}},
	{"double precision", []any{
		"-inf", math.Inf(-1), math.Copysign(0, -1), 0.0, 5e-324, 5e-324, 1.0 / 3, 1.0 / 3, math.NaN(), "NaN",
	}, []any{1<<53 + 1, "1e-999"}},
	{"numeric", []any{
		"-1e3", "-1000", "-0.0", "0.0", 0.1, "0.1", 9, "9", "10.50", "10.50",
		"123456789012345678901234567890.000000000000000000001",
		"123456789012345678901234567890.000000000000000000001",
		"nan", "NaN",
	}, []any{"1e999999", "1,5", ""}},
	{"price", []any{".5", "0.50", 2, "2.00", "10.100", "10.10"}, []any{"1.005", 10000, "Infinity"}},
	{"text", []any{"", "", 1, "1", "é", "é"}, []any{"a\x00", "\xff", []byte("a")}},
	{"varchar(2)", []any{"a ", "a ", "éé", "éé"}, []any{"abc", "ab "}},
	{"char(3)", []any{"a    ", "a", "abc", "abc"}, []any{"abcd"}},
	{"citext", []any{"a", "a", "B", "B"}, nil},
	{"bytea", []any{[]byte{}, []byte{}, []byte{0, 255}, []byte{0, 255}, "a", []byte("a")}, []any{1}},
	{"uuid", []any{"{0A0EBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", "0a0ebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, []any{"0a0e"}},
	{"date", []any{
		"-Infinity", "-infinity", "0044-03-15 BC", "0044-03-15 BC", "2024/2/29", "2024-02-29",
		"2024-03-01T00:00:00Z", "2024-03-01", "10000-01-01", "10000-01-01",
	}, []any{"2023-02-29", "2024-01-01 10:00", "today", "01/02/2024", 20240101, "0000-01-01"}},
	{"time", []any{"9:05", "09:05:00", "1:00:00.50 PM", "13:00:00.5", "24:00", "24:00:00"},
		[]any{"24:01", "10:00+02", "10:00:00.0000001"}},
	{"timestamp(3)", []any{
		"2024-01-02", "2024-01-02 00:00:00",
		"2024-01-02T03:04:05.120000000+01:00", "2024-01-02 02:04:05.12",
	}, []any{"2024-01-02 03:04:05.1234", "now"}},
	{"timestamptz", []any{
		"1800-01-01 00:00", "1800-01-01 00:00:00+00:00",
		"2024-01-02 03:04:05 +0000 UTC", "2024-01-02 03:04:05+00:00",
		"2024-01-01t23:00:00.000001-0530", "2024-01-02 04:30:00.000001+00:00",
		"infinity", "infinity",
	}, []any{"2024-01-02 03:04:05.1234567", "2024-01-02 03:04 EST"}},
	{"interval", []any{"-1 day -2 hours", "-1 days -02:00:00", "PT9H", "09:00:00", "1 day", "1 day"},
		[]any{"soon", "1.0000001 seconds"}},
	{"json", []any{`{"b": 1,  "b":2}`, `{"b": 1,  "b":2}`}, []any{"{", ""}},
	{"jsonb", []any{9, "9", "1e1", "10", `{"bb":[1.50,{},[]],"c":"\u00e9\ud83d\ude00\/\u0001\\u0000\n", "a":null}`,
		`{"a": null, "c": "é😀/\u0001\\u0000\n", "bb": [1.50, {}, []]}`},
		[]any{`{"a":1,"a":2}`, `"\u0000"`, `"\ud83d"`}},
	{"mood", []any{"sad", "sad", "fine", "fine", "glad", "glad"}, []any{"Sad"}},
	{"int[]", []any{
		"[]", "{}", "[[1,2],[3,null]]", "{{1,2},{3,NULL}}", `{ 9 , "2" }`, "{9,2}", "[0:0]={10}", "[0:0]={10}",
	}, []any{"{1.5}", "{{1},2}", "1"}},
	{"varchar(4)[]", []any{`["a b", "NULL", "\"", ""]`, `{"a b","NULL","\"",""}`}, []any{"{abcde}", `{"abcd "}`}},
	{"timestamptz[]", []any{"{2024-01-02 03:04}", `{"2024-01-02 03:04:00+00:00"}`}, nil},
	{"mood[]", []any{"{sad, glad}", "{sad,glad}"}, []any{"{mad}"}},
	{"price[]", []any{"{1}", "{1.00}"}, []any{"{1.001}"}},
	{"tsvector", []any{"b a:1", "'a':1 'b'"}, []any{"a:"}},
	{"inet", []any{"192.0.2.1/32", "192.0.2.1"}, []any{"x"}},
	{"bit(3)", []any{"101", "101"}, []any{"1", "1010"}},
	{"oid", []any{"0", 0, math.MaxUint32, math.MaxUint32}, []any{-1, math.MaxUint32 + 1}},
	{"name", []any{"a", "a"}, []any{strings.Repeat("a", 64)}},
	{"money", []any{9, "$9.00", "1000.5", "$1,000.50"}, []any{"1.005", "much"}},
	{"point", []any{"0.1, 2", "(0.1,2)", "(0.30000000000000004,1)", "(0.30000000000000004,1)"}, []any{"(1)"}},
	{"box", []any{"(0,0),(1,2)", "(1,2),(0,0)", "(0,0),(2,1)", "(2,1),(0,0)"}, []any{"1"}},
	{"box[]", []any{"{(0,0),(1,1);(0,0),(2,2)}", "{(1,1),(0,0);(2,2),(0,0)}"}, []any{"{1}"}},
	{"hstore", []any{"b=>NULL, a=>1", `"a"=>"1", "b"=>NULL`}, []any{"a=>", "a"}},
	{"ltree", []any{"a.b", "a.b", "a.b.c", "a.b.c"}, []any{"a..b"}},
	{"far.cube", []any{"1,2", "(1, 2)"}, []any{"("}},
	{"pair", []any{"( 2,a b)", `(2,"a b")`, "(10,)", "(10,)", "(,)", "(,)"}, []any{"(1)", "(1,long)"}},
	{"pair[]", []any{`{"(1,a)",NULL}`, `{"(1,a)",NULL}`}, []any{"{1}"}},
	{"pin", []any{`("1,2",[1])`, `("(1,2)",[1])`}, []any{"(,{)"}},
	{"span", []any{"[1.50,2)", "[1.5,2)", "[10,)", "[10,)"}, []any{"[2,1]"}},
	{"route[]", []any{`{"{1, 2}"}`, `{"{1,2}"}`}, []any{"{1}"}},
	{"regclass", []any{"PG_CLASS", "pg_class"}, []any{"nowhere"}},
}

func TestTypes(t *testing.T) {
	ddl := oddSettings
	for i, c := range typeCases {
		ddl += fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, v %s);", i, c.declared)
	}
	shared := newHub(t, ddl)
	for i, c := range typeCases {
		t.Run(c.declared, func(t *testing.T) {
			s := *shared
			s.app = &app{t, shared.conn}
			table := s.schema.Table(fmt.Sprint("t", i))
			column := &table.Columns[1]
			s.install(s.captured(table.Name, "v"))
			for _, v := range widened(c.refused) {
				_, err := s.db.Canonical(column, v)
				s.refused(err, engine.BadValue)
			}
			var previous any
			for pairs := widened(c.rising); len(pairs) > 0; pairs = pairs[2:] {
				spelling, want := pairs[0], pairs[1]
				s.equal(must(s.db.Canonical(column, spelling)), want)
				s.equal(must(s.db.Canonical(column, want)), want)
				s.equal(column.Affinity.Convert(want), want)
				s.equal([]int{must(s.db.Compare(column, previous, want)), must(s.db.Compare(column, want, previous))},
					[]int{-1, 1})
				previous = want
				s.in(engine.ReadWrite, func(tx engine.Tx) {
					again := update(table, 1, "v", want)
					again.Expect = []any{want}
					check(tx.Write([]engine.Write{insert(table, 1, want), again}))
					by := engine.Selection{Table: table, Columns: []int{1}, By: []int{1}, Values: [][]any{{spelling}}}
					for _, v := range c.refused {
						by.Values = append(by.Values, []any{v})
					}
					s.equal(selected(tx, by), [][]any{{want}})
				})
				s.logs("DELETE FROM "+table.Name, "I[1]", fmt.Sprintf("D[1 %v]", want))
			}
		})
	}
}

func TestNumbersAreSpelledAndOrderedAsTheServerDoes(t *testing.T) {
	s := newHub(t, "")
	column, random := &schema.Column{Native: "numeric"}, rand.New(rand.NewPCG(1, 2))
	digits := func() string { return strings.Repeat("0", random.IntN(3)) + fmt.Sprint(random.IntN(30)*10) }
	previous := "0"
	for range 500 {
		spelling := fmt.Sprintf("%c%s.%se%d", "+-"[random.IntN(2)], digits(), digits(), random.IntN(13)-6)
		canonical := must(s.db.Canonical(column, spelling)).(string)
		s.equal(fmt.Sprint(canonical, "|", must(s.db.Compare(column, canonical, previous))),
			s.do(fmt.Sprintf("SELECT n, numeric_cmp(n, '%s') FROM (SELECT '%s'::numeric n) q", previous, spelling)))
		previous = canonical
	}
}

func TestALabelAddedLaterIsAccepted(t *testing.T) {
	s := newHub(t, "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE day (id int PRIMARY KEY, mood mood)")
	s.install(s.captured("day"))
	s.do("ALTER TYPE mood ADD VALUE 'glad'")
	s.equal(must(s.db.Canonical(&s.schema.Table("day").Columns[1], "glad")), "glad")
	s.equal(s.lapsed(), []string{})
	s.do("ALTER TYPE mood RENAME VALUE 'sad' TO 'low'")
	s.equal(s.lapsed(), []string{"day"})
}

func TestWhatOnlyTheHubCanFillIn(t *testing.T) {
	s := newHub(t, `CREATE TABLE doc (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		n int GENERATED ALWAYS AS IDENTITY (START 7),
		author text NOT NULL DEFAULT current_user, twice int GENERATED ALWAYS AS (id * 2) STORED)`)
	doc := s.schema.Table("doc")
	s.equal([]any{doc.Generator, doc.Columns[1].NotNull, doc.Columns[2].NotNull, doc.Columns[3].Expression},
		[]any{true, false, false, `("id" * 2)`})
	s.equal([]string{doc.Columns[2].Source, doc.Columns[3].Source}, []string{"", "(id * 2)"})
	s.in(engine.ReadWrite, func(tx engine.Tx) {
		check(tx.Write([]engine.Write{
			insert(doc, 5, nil, nil, 0), insert(doc, 6, 1, "ann", nil), insert(doc, 8, nil, "bo", nil),
		}))
	})
	s.equal(s.do("SELECT * FROM doc ORDER BY id"), "5|7|satchel|10 6|1|ann|12 8|8|bo|16")
	s.refused(s.begin(engine.ReadWrite).Write([]engine.Write{update(doc, 5, "author", nil)}), engine.NotNull)
	s.refused(s.begin(engine.ReadWrite).Write([]engine.Write{update(doc, 6, "id", 9)}), engine.Other)
}
