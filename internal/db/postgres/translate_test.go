package postgres_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
)

// samples has values of each type, as PostgreSQL reads them. The tables under test have
// two columns of each, named as in int_1.
var samples = map[string][]string{
	"int":       {"0", "1", "-1", "2", "7", "-7", "1000"},
	"int8":      {"0", "3", "-5", "9007199254740993"},
	"float8":    {"0", "-0", "0.1", "1.23456", "-2.5", "3", "1e15", "1e-7", "NaN", "Infinity", "-Infinity"},
	"float4":    {"0.1", "3", "NaN"},
	"numeric":   {"1.5", "1.50", "-0.1", "10", "9"},
	"bool":      {"true", "false"},
	"text":      {"", "a", "A", " a  ", "é😀", "it''s", `\`, "1", "01", "NaN"},
	"varchar":   {"a", "ab   ", "B"},
	"bpchar":    {"a", "a  "},
	"citext":    {"a", "A", "b"},
	"mood":      {"sad", "glad"},
	"uuid":      {"0a0ebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"},
	"timestamp": {"2030-01-02 03:04:05.6", "2030-01-02"},
	"bytea":     {`\x00ff`, ""},
	"pair":      {"(1,a)", "(,)", "(1,)"},
}

// forms has expressions of each type, in which {type} stands for another. Some must not be
// translated, and others only with care.
var forms = map[string][]string{
	"int": {
		"{int} + {int}", "{int} - {int}", "{int} * {int}", "{int} / {int}", "{int} % {int}", "- {int}", "abs({int})",
		"length({text})", "char_length({varchar})", "coalesce({int}, {int})", "nullif({int}, {int})", "-3",
		"{float8}::int", "{bool}::int", "length({bpchar})", "length({bytea})",
	},
	"int8": {"{int8} + {int}", "{int8} / {int}", "{int}::int8", "{int8} % {int8}"},
	"float8": {
		"{float8} + {float8}", "{float8} - {float8}", "{float8} * {float8}", "{float8} / {float8}", "- {float8}",
		"abs({float8})", "{float8} * {int}", "{float8} * 0.453592", "{float8} + -0.1", "{int8}::float8",
		"coalesce({float8}, {float8})", "nullif({float8}, {float8})", "{float4}::float8", "{float4} * {float8}",
	},
	"text": {
		"{text} || {text}", "{text} || {varchar}", "btrim({text})", "btrim({text}, {text})", "coalesce({text}, {text})",
		"nullif({text}, {text})", "{uuid}::text", "{text} || {int}::text", "{float8}::text", "{bool}::text",
		"{bpchar}::text", "{text}::varchar(1)", "lower({text})",
	},
	"bool": {
		"{bool} AND {bool}", "{bool} OR {bool}", "NOT {bool}", "{bool} = {bool}", "{int} < {int}", "{int8} >= {int}",
		"{int} IN ({int}, 1, -7)", "{int} BETWEEN {int} AND {int}", "{float8} > {float8}", "{float8} = {float8}",
		"{float8} <= {int8}", "{float8} IS NULL", "{float8} NOT IN (0.1, 3)", "{text} = {text}", "{text} <> {varchar}",
		"{varchar} IN ('a', 'B')", "{text} IS NOT NULL", "{mood} = {mood}", "{mood} NOT IN ('sad', 'fine')",
		"{uuid} <> {uuid}", "{timestamp} IS NULL", "{text} < {text}", "{numeric} = {numeric}", "{citext} = {citext}",
		"{mood} < {mood}", "{pair} IS NULL", "{pair} IS NOT NULL", "{float4} = 0.1", "{bpchar} = {text}",
	},
	"timestamp": {"{timestamp}::date"},
	"numeric":   {"{numeric} * 2", "{numeric}::numeric(4,0)"},
}

// columnTypes has, for an expression of a type, those of the columns that it may fill.
var columnTypes = map[string][]string{
	"int":       {"int", "int8", "float8", "float4", "numeric(8,1)", "text"},
	"int8":      {"int8", "float8"},
	"float8":    {"float8", "float8", "float8", "int8", "float4", "numeric"},
	"float4":    {"float4", "float8"},
	"numeric":   {"numeric", "numeric(4,0)", "int", "float8", "text"},
	"text":      {"text", "text", "varchar", "varchar(2)", "char(6)"},
	"bpchar":    {"text", "char(3)"},
	"bool":      {"bool", "bool", "bool", "text"},
	"timestamp": {"timestamp", "timestamp(0)", "date"},
	"bytea":     {"bytea"},
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) constant(of string) string { return "'" + g.pick(samples[of]...) + "'::" + of }

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (g generator) expression(of string, depth int) string {
	switch {
	case depth > 0 && forms[of] != nil:
		return "(" + placeholder.ReplaceAllStringFunc(g.pick(forms[of]...), func(name string) string {
			return g.expression(strings.Trim(name, "{}"), g.IntN(depth))
		}) + ")"
	case g.IntN(5) == 0:
		return g.constant(of)
	}
	return of + g.pick("_1", "_2")
}

// createSamples makes the table sample, and fills it.
func (g generator) createSamples(rows int) string {
	columns, values := []string{"id int PRIMARY KEY"}, make([]string, rows)
	for _, of := range slices.Sorted(maps.Keys(samples)) {
		for _, suffix := range []string{"_1", "_2"} {
			columns = append(columns, of+suffix+" "+of)
			for i := range values {
				v := g.constant(of)
				if g.IntN(10) == 0 {
					v = "NULL"
				}
				values[i] += ", " + v
			}
		}
	}
	for i := range values {
		values[i] = fmt.Sprintf("(%d%s)", i, values[i])
	}
	return "CREATE TABLE sample (" + strings.Join(columns, ", ") + ");" +
		"INSERT INTO sample VALUES " + strings.Join(values, ", ")
}

// copySamples puts into a table each sample that it takes, and lists those that its check refuses.
const copySamples = `CREATE FUNCTION copy_samples(target text) RETURNS SETOF int LANGUAGE plpgsql AS $$
	DECLARE n int; BEGIN FOR n IN SELECT id FROM sample LOOP
		BEGIN EXECUTE format('INSERT INTO %I SELECT * FROM sample WHERE id = %s', target, n);
		EXCEPTION WHEN check_violation THEN RETURN NEXT n; WHEN data_exception OR feature_not_supported THEN NULL; END;
	END LOOP; END $$;`

// trial is a table with one expression in each place where a schema can have one.
type trial struct {
	table, expression, check string
	// refused has the ids of the samples that fail the check.
	refused []string
}

func TestTranslationsGiveWhatTheServerGives(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(13, 18))}
	s := newHub(t, oddSettings+copySamples+g.createSamples(40))
	var trials []trial
	for i := range 150 {
		of := g.pick("int", "int", "int8", "float8", "float8", "float8",
			"text", "text", "bool", "bool", "timestamp", "numeric")
		c := trial{table: fmt.Sprint("t", i)}
		c.expression, c.check = g.expression(of, 1+g.IntN(3)), g.expression("bool", 1+g.IntN(2))
		err := s.try(fmt.Sprintf(`
			CREATE TABLE %[1]s (LIKE sample, made %[2]s GENERATED ALWAYS AS (%[3]s) STORED, CHECK (%[4]s));
			CREATE INDEX ON %[1]s ((%[3]s)) WHERE %[4]s;
			CREATE VIEW %[1]s_view AS SELECT id, %[3]s AS x FROM %[1]s WHERE %[4]s`,
			c.table, g.pick(columnTypes[of]...), c.expression, c.check))
		if err == nil { // its constants may be divided by zero
			c.refused = strings.Fields(s.do("SELECT copy_samples('" + c.table + "')"))
			trials = append(trials, c)
		}
	}
	s.describe()
	node := must(sqlite.Memory(nil))
	defer node.Close()
	compared := map[string]int{}
	s.in(engine.Read, func(tx engine.Tx) {
		sample := s.schema.Table("sample")
		check(node.Script(sqlite.CreateTable(sample)))
		insertSample := "INSERT INTO sample VALUES (?" + strings.Repeat(", ?", len(sample.Columns)-1) + ")"
		for _, row := range selected(tx, engine.Selection{Table: sample, Columns: everyColumn(sample)}) {
			must(node.Rows(insertSample, row...))
		}
		for _, c := range trials {
			c.compare(s, tx, node, compared)
		}
	})
	for _, what := range []string{"generated column", "check", "index term", "index predicate", "view"} {
		if compared[what] < 25 {
			t.Errorf("only %d of each %s were translated", compared[what], what)
		}
	}
	t.Log(compared)
}

// compare builds the table at a node, and counts by their kinds the translations that it compares.
func (c trial) compare(s *testHub, tx engine.Tx, node *sqlite.Conn, compared map[string]int) {
	hub := func(sql string) (rows [][]any) {
		must(tx.Run(sql+" ORDER BY 1", nil, collect(&rows)))
		return rows
	}
	same := func(what, atHub, atNode string) {
		compared[what]++
		if diff := cmp.Diff(hub(atHub), must(node.Rows(atNode+" ORDER BY 1"))); diff != "" {
			s.Errorf("the %s of %s, under %s, as %s (-hub +node):\n%s", what, c.expression, c.check, atNode, diff)
		}
	}
	table, from := s.schema.Table(c.table), " FROM "+c.table
	made := table.Columns[table.Column("made")]
	check(node.Script(sqlite.CreateTable(table) + ";" + strings.Join(sqlite.CreateIndexes(table), ";")))
	columns := strings.Join(table.Names(everyColumn(s.schema.Table("sample"))), ", ")
	insert := "INSERT INTO " + c.table + " (" + columns + ") SELECT * FROM sample WHERE id = "
	for _, row := range hub("SELECT id" + from) {
		if err := node.Script(insert + fmt.Sprint(row[0])); err != nil {
			s.Errorf("a node refuses a row that passes %s: %v", c.check, err)
		}
	}
	if len(table.Checks) > 0 {
		compared["check"]++
		for _, id := range c.refused {
			if node.Script(insert+id) == nil {
				s.Errorf("a node takes a row that fails %s, as %s", c.check, table.Checks[0].Expression)
			}
		}
	}
	if made.Expression != "" {
		same("generated column", "SELECT id, made"+from, "SELECT id, made"+from)
	}
	for _, index := range table.Indexes {
		term := index.Terms[0].Expression + index.Terms[0].Column
		same("index term", "SELECT id, "+c.expression+from, "SELECT id, "+term+from)
		if index.Where != "" {
			same("index predicate", "SELECT id"+from+" WHERE "+c.check, "SELECT id"+from+" WHERE "+index.Where)
		}
	}
	if i := slices.IndexFunc(s.schema.Views, func(v schema.View) bool { return v.Name == c.table+"_view" }); i >= 0 {
		check(node.Script(s.schema.Views[i].SQL))
		same("view", "SELECT *"+from+"_view", "SELECT *"+from+"_view")
	}
}

func TestDefaultsGiveWhatTheServerGives(t *testing.T) {
	var columns []string
	for _, of := range slices.Sorted(maps.Keys(samples)) {
		for _, to := range slices.Compact(append([]string{of}, columnTypes[of]...)) {
			for _, sample := range samples[of] {
				columns = append(columns, fmt.Sprintf("%s DEFAULT '%s'::%s", to, sample, of))
			}
		}
	}
	columns = append(columns, "int DEFAULT 1.5", "numeric DEFAULT 1.5::int", "text DEFAULT 'abc'::varchar(2)",
		"timestamptz DEFAULT '2030-01-02'::date", "timestamp DEFAULT '2030-01-02 03:04Z'::timestamptz",
		"timestamptz[] DEFAULT '{2030-01-02}'", "int[] DEFAULT ARRAY[]::int[]",
		"interval(0) DEFAULT '1.6 s'", "price DEFAULT 2")
	s := newHub(t, oddSettings)
	s.do("CREATE TABLE made (id int PRIMARY KEY)")
	s.do("INSERT INTO made VALUES (1)")
	for i, column := range columns {
		_ = s.try(fmt.Sprintf("ALTER TABLE made ADD c%d %s", i, column)) // not every value fits every type
	}
	s.describe()
	table, node := s.schema.Table("made"), must(sqlite.Memory(nil))
	defer node.Close()
	check(node.Script(sqlite.CreateTable(table) + "; INSERT INTO made (id) VALUES (1)"))
	translated := 0
	s.in(engine.Read, func(tx engine.Tx) {
		want := selected(tx, engine.Selection{Table: table, Columns: everyColumn(table)})[0]
		for i, c := range table.Columns {
			if c.Default == "" {
				continue
			}
			translated++
			if got := must(node.Row("SELECT +" + c.Name + " FROM made"))[0]; !cmp.Equal(got, want[i]) {
				t.Errorf("%s DEFAULT %s gives %#v at a node, and %#v at the hub", c.Native, c.Default, got, want[i])
			}
		}
	})
	if translated < len(table.Columns)*9/10 {
		t.Errorf("only %d defaults of %d were translated", translated, len(table.Columns))
	}
}
