package postgres_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

const shop = `CREATE TYPE size AS ENUM ('s', 'l');
	CREATE TABLE shelf (id serial PRIMARY KEY,
		"Name" varchar(9) NOT NULL DEFAULT 'it''s' UNIQUE CHECK ("Name" IN ('it''s', 'b')));
	CREATE TABLE box (
		id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
		shelf int REFERENCES shelf ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
		count smallint DEFAULT -1 CHECK (count BETWEEN -1 AND 9),
		weight float8 DEFAULT 0.5 CHECK (weight / 2 < 1.5),
		price numeric(5,2) DEFAULT 4 CHECK (price < 10),
		size size DEFAULT 's' CONSTRAINT small CHECK (size <> 'l' OR NOT open) CONSTRAINT ordered CHECK (size < 'l'),
		open bool DEFAULT true,
		note text CONSTRAINT filled CHECK (length(note) > 0)
			CONSTRAINT lowered CHECK (note = lower(note))
			CONSTRAINT matches CHECK (note ~ 'a'),
		tags text[] DEFAULT '{}',
		made timestamptz DEFAULT now(),
		local timestamp DEFAULT now(),
		place point);
	CREATE INDEX by_count ON box (shelf, count DESC) INCLUDE (note) WHERE open;
	CREATE UNIQUE INDEX by_note ON box (lower(note));
	CREATE INDEX by_constant ON box (('note'::text));
	CREATE INDEX by_tag ON box USING gin (tags);
	CREATE VIEW stock AS SELECT b.id, s."Name" || '!' AS shout FROM box b LEFT JOIN shelf s ON s.id = b.shelf
		WHERE b.count < 0;
	CREATE VIEW totals AS SELECT sum(price) FROM box;
	CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);`

func TestDescribeTranslatesOnlyWhatMeansTheSameAtNodes(t *testing.T) {
	const inOslo = `DO $$ BEGIN
		EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Europe/Oslo''', current_database());
	END $$;`
	s := newHub(t, inOslo+shop)
	box, shelf := s.schema.Table("box"), s.schema.Table("shelf")
	s.equal([]bool{shelf.RowID, shelf.Generator, box.RowID}, []bool{true, true, false})
	s.equal([]bool{shelf.Unusable == "", s.schema.Table("scratch").Unusable == ""}, []bool{true, false})
	s.equal(box.Columns[box.Column("count")].MaxInteger, int64(32767))
	s.equal(box.References, []schema.Reference{
		{Columns: []int{1}, Table: "shelf", To: []string{"id"}, OnDelete: "CASCADE", Deferred: true},
	})
	s.equal(shelf.Indexes, []schema.Index{{Unique: true, Terms: []schema.Term{{Column: "Name"}}}})
	s.equal(box.Indexes, []schema.Index{{
		Name:  "by_count",
		Terms: []schema.Term{{Column: "shelf"}, {Column: "count", Descending: true}},
		Where: `"open"`,
	}})

	node := must(sql.Open("sqlite3", ":memory:"))
	defer node.Close()
	node.SetMaxOpenConns(1)
	var checks []string
	for _, table := range []*schema.Table{shelf, box} {
		var parts []string
		for _, c := range table.Columns {
			parts = append(parts, strings.TrimSuffix(`"`+c.Name+`" `+c.Type+" DEFAULT "+c.Default, "DEFAULT "))
		}
		for _, c := range table.Checks {
			parts = append(parts, "CHECK ("+c.Expression+")")
			checks = append(checks, c.Name)
		}
		must(node.Exec("CREATE TABLE " + table.Name + " (" + strings.Join(parts, ", ") + ")"))
		must(node.Exec("INSERT INTO " + table.Name + " DEFAULT VALUES"))
	}
	s.equal(checks, []string{"shelf_Name_check", "box_count_check", "box_weight_check", "filled", "small"})
	for _, bad := range []string{
		"shelf SET Name = 'c'", "box SET count = -2", "box SET weight = 3", "box SET size = 'l'", "box SET note = ''",
	} {
		if _, err := node.Exec("UPDATE " + bad); err == nil {
			t.Errorf("a node accepts UPDATE %s", bad)
		}
	}
	s.equal(len(s.schema.Views), 1)
	must(node.Exec(s.schema.Views[0].SQL + "; UPDATE shelf SET id = 1; UPDATE box SET shelf = 1"))
	var id, made, rest string
	check(node.QueryRow(`SELECT id, made, json_array(shout, count, weight, price, size, open, tags, local) FROM stock
		JOIN box USING (id)`).Scan(&id, &made, &rest))
	s.equal(rest, `["it's!",-1,0.5,"4.00","s",1,"{}",null]`)
	s.equal(must(s.db.Canonical(&box.Columns[0], id)), id)
	s.equal(must(s.db.Canonical(&box.Columns[box.Column("made")], made)), made+"+00:00")
}

// needsVersion skips a test on a server older than a major version.
func (a *app) needsVersion(version int) {
	a.Helper()
	if a.do(fmt.Sprint("SELECT current_setting('server_version_num')::int / 10000 < ", version)) == "t" {
		a.Skip("it needs PostgreSQL", version)
	}
}

func TestNodesAreNotBoundByWhatTheHubsRowsMayBreak(t *testing.T) {
	s := newHub(t, `CREATE EXTENSION citext; CREATE TABLE room (id int PRIMARY KEY);
		CREATE TABLE stay (id int PRIMARY KEY, room int, turn int UNIQUE DEFERRABLE, bed int, during int4range,
			guest citext, n int NOT NULL, EXCLUDE (bed WITH =) DEFERRABLE, EXCLUDE USING gist (during WITH &&));
		CREATE UNIQUE INDEX exactly ON stay (guest text_ops);
		CREATE TABLE old_stay () INHERITS (stay);
		ALTER TABLE stay ADD FOREIGN KEY (room) REFERENCES room ON DELETE CASCADE NOT VALID,
			ADD CHECK (turn > 0) NOT VALID`)
	dropped := s.try("ALTER TABLE old_stay ALTER n DROP NOT NULL") == nil // PostgreSQL 18 refuses
	s.describe()
	stay := s.schema.Table("stay")
	s.equal(stay.Columns[stay.Column("n")].NotNull, !dropped)
	s.equal(len(stay.Checks), 0)
	s.equal(stay.References, []schema.Reference{
		{Columns: []int{1}, Table: "room", To: []string{"id"}, OnDelete: "CASCADE", Undeclared: true},
	})
	s.equal(stay.Indexes, []schema.Index{
		{Name: "exactly", Unique: true, Terms: []schema.Term{{Column: "guest"}}},
		{Name: "stay_bed_excl", Terms: []schema.Term{{Column: "bed"}}},
		{Name: "stay_turn_key", Terms: []schema.Term{{Column: "turn"}}},
	})
}

func TestTheConstraintsOfPostgreSQL18(t *testing.T) {
	s := newHub(t, "")
	s.needsVersion(18)
	s.do(`CREATE EXTENSION btree_gist; CREATE TABLE room (id int PRIMARY KEY);
		CREATE TABLE rate (room int, valid daterange, code int,
			PRIMARY KEY (room, valid WITHOUT OVERLAPS), UNIQUE (code, valid WITHOUT OVERLAPS));
		CREATE TABLE stay (id int PRIMARY KEY, room int REFERENCES room ON DELETE CASCADE NOT ENFORCED, valid daterange,
			guest text, n int NOT NULL CHECK (n > 0) NOT ENFORCED,
			FOREIGN KEY (room, PERIOD valid) REFERENCES rate (room, PERIOD valid));
		ALTER TABLE stay ADD NOT NULL guest NOT VALID`)
	s.describe()
	rate, stay := s.schema.Table("rate"), s.schema.Table("stay")
	s.equal([]any{rate.Key, len(rate.Indexes), len(stay.Checks)}, []any{[]int{0, 1}, 0, 0})
	s.equal(stay.References, []schema.Reference{
		{Columns: []int{1}, Table: "room", To: []string{"id"}, Undeclared: true},
	})
	s.equal([]bool{stay.Columns[3].NotNull, stay.Columns[4].NotNull}, []bool{false, true})
}

func TestWhichColumnsATriggerFills(t *testing.T) {
	all := []string{"a", "B", "c", "words"}
	cases := map[string][]string{
		`NEW.a := 1; new."B" = NEW.c; RETURN NEW;`:                                              {"a", "B"},
		`IF NEW.a = 1 THEN NEW.C = CASE WHEN true THEN NEW.a END; END IF; RETURN NEW;`:          {"c"},
		`SELECT NEW.a, 2 INTO STRICT NEW."B", NEW.c FROM pg_class WHERE NEW.a = 1; RETURN NEW;`: {"B", "c"},
		`INSERT INTO t0 (id) VALUES (NEW.a); RETURN coalesce(NEW, OLD); -- ; NEW.a := 1`:        nil,
		`NEW := jsonb_populate_record(NEW, '{}'); RETURN NEW;`:                                  all,
		`EXECUTE 'SELECT 1' INTO NEW; RETURN NEW;`:                                              all,
		`RETURN jsonb_populate_record(NEW, '{}');`:                                              all,
		`DECLARE r ALIAS FOR NEW; BEGIN r.a := 1; END; RETURN NEW;`:                             all,
	}
	s := newHub(t, "")
	want := map[string][]string{}
	add := func(trigger string, filled []string) {
		name := fmt.Sprint("t", len(want))
		want[name] = filled
		s.do(fmt.Sprintf(`CREATE TABLE %s (id int PRIMARY KEY, a int, "B" int, c text, words tsvector);`, name) +
			strings.ReplaceAll(trigger, "NAME", name))
	}
	const before = "CREATE TRIGGER fill BEFORE INSERT ON NAME FOR EACH ROW EXECUTE FUNCTION "
	function := func(body string) string {
		return "CREATE FUNCTION NAME() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN " + body + "\nEND$$;"
	}
	for body, filled := range cases {
		add(function(body)+before+"NAME()", filled)
	}
	add(function("NEW.a := 1; RETURN NEW;")+strings.Replace(before, "BEFORE", "AFTER", 1)+"NAME()", nil)
	add(before+"tsvector_update_trigger(words, 'pg_catalog.simple', c)", []string{"words"})
	s.describe()
	for name, filled := range want {
		s.equal(map[string][]string{name: s.schema.Table(name).Filled}, map[string][]string{name: filled})
	}
}

func TestAMultirangeOfInstantsIsInUTC(t *testing.T) {
	s := newHub(t, oddSettings)
	s.needsVersion(14)
	column := &schema.Column{Native: "tstzmultirange"}
	s.equal(must(s.db.Canonical(column, "{[2030-01-02 03:00+01,)}")), `{["2030-01-02 02:00:00+00:00",)}`)
	_, err := s.db.Canonical(column, "{[2030-01-02 03:00:00.0000001Z,)}")
	s.refused(err, engine.BadValue)
}

func TestTextIsDescribedInOtherEncodings(t *testing.T) {
	for encoding, checks := range map[string]int{"LATIN1": 1, "SQL_ASCII": 0} { // the second counts bytes
		url := pgtest.StartWith(t, "TEMPLATE template0 ENCODING "+encoding)
		s := &testHub{app: connect(t, url), db: must(postgres.Open(t.Context(), url))}
		t.Cleanup(func() { check(s.db.Close()) })
		s.do("CREATE EXTENSION citext; CREATE TABLE t (id citext PRIMARY KEY, word text CHECK (length(word) > 1))")
		s.describe()
		table := s.schema.Table("t")
		s.equal([]any{table.Columns[0].Collation, table.Columns[0].Caseless, len(table.Checks)},
			[]any{"NOCASE", false, checks})
	}
}

func TestAnExtensionsOwnTablesAndViews(t *testing.T) {
	s := newHub(t, `CREATE EXTENSION hstore; CREATE TABLE own (id int); CREATE TABLE theirs (id int);
		CREATE VIEW total AS SELECT sum(id) FROM theirs;
		ALTER EXTENSION hstore ADD TABLE theirs; ALTER EXTENSION hstore ADD VIEW total`)
	s.equal([]string{s.schema.Table("own").Extension, s.schema.Table("theirs").Extension}, []string{"", "hstore"})
	s.equal(len(s.schema.Untranslated), 0)
}
