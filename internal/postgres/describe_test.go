package postgres_test

import (
	"database/sql"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/schema"
)

const shop = `CREATE TYPE size AS ENUM ('s', 'l');
	CREATE TABLE shelf (id serial PRIMARY KEY, "Name" varchar(9) NOT NULL DEFAULT 'it''s' UNIQUE CHECK ("Name" IN ('it''s', 'b')));
	CREATE TABLE box (
		id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
		shelf int REFERENCES shelf ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
		count smallint DEFAULT -1 CHECK (count BETWEEN -1 AND 9),
		weight float8 DEFAULT 0.5 CHECK (weight / 2 < 1.5),
		price numeric(5,2) DEFAULT 4 CHECK (price < 10),
		size size DEFAULT 's' CONSTRAINT small CHECK (size <> 'l' OR NOT open) CONSTRAINT ordered CHECK (size < 'l'),
		open bool DEFAULT true,
		note text CONSTRAINT filled CHECK (length(note) > 0) CONSTRAINT lowered CHECK (note = lower(note)) CONSTRAINT matches CHECK (note ~ 'a'),
		tags text[] DEFAULT '{}',
		made timestamptz DEFAULT now(),
		local timestamp DEFAULT now(),
		place point);
	CREATE INDEX by_count ON box (shelf, count DESC) INCLUDE (note) WHERE open;
	CREATE UNIQUE INDEX by_note ON box (lower(note));
	CREATE INDEX by_tag ON box USING gin (tags);
	CREATE VIEW stock AS SELECT b.id, s."Name" || '!' AS shout FROM box b LEFT JOIN shelf s ON s.id = b.shelf WHERE b.count < 0;
	CREATE VIEW totals AS SELECT sum(price) FROM box;
	CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);`

func TestDescribeTranslatesOnlyWhatMeansTheSameAtNodes(t *testing.T) {
	s := newSite(t, "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Europe/Oslo''', current_database()); END $$;"+shop)
	box, shelf := s.schema.Table("box"), s.schema.Table("shelf")
	s.equal([]bool{shelf.RowID, shelf.Generator, box.RowID, shelf.Unusable == "", s.schema.Table("scratch").Unusable == ""}, []bool{true, true, false, true, false})
	s.equal(box.Columns[box.Column("count")].MaxInteger, int64(32767))
	s.equal(box.References, []schema.Reference{{Columns: []int{1}, Table: "shelf", To: []string{"id"}, OnDelete: "CASCADE", Deferred: true}})
	s.equal(shelf.Indexes, []schema.Index{{Unique: true, Terms: []schema.Term{{Column: "Name"}}}})
	s.equal(box.Indexes, []schema.Index{{Name: "by_count", Terms: []schema.Term{{Column: "shelf"}, {Column: "count", Descending: true}}, Where: `"open"`}})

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
			parts, checks = append(parts, "CHECK ("+c.Expression+")"), append(checks, c.Name)
		}
		must(node.Exec("CREATE TABLE " + table.Name + " (" + strings.Join(parts, ", ") + "); INSERT INTO " + table.Name + " DEFAULT VALUES"))
	}
	s.equal(checks, []string{"shelf_Name_check", "box_count_check", "box_weight_check", "filled", "small"})
	for _, bad := range []string{"shelf SET Name = 'c'", "box SET count = -2", "box SET weight = 3", "box SET size = 'l'", "box SET note = ''"} {
		if _, err := node.Exec("UPDATE " + bad); err == nil {
			t.Errorf("a node accepts UPDATE %s", bad)
		}
	}
	s.equal(len(s.schema.Views), 1)
	must(node.Exec(s.schema.Views[0].SQL + "; UPDATE shelf SET id = 1; UPDATE box SET shelf = 1"))
	var id, made, rest string
	check(node.QueryRow(`SELECT id, made, json_array(shout, count, weight, price, size, open, tags, local) FROM stock JOIN box USING (id)`).Scan(&id, &made, &rest))
	s.equal(rest, `["it's!",-1,0.5,"4.00","s",1,"{}",null]`)
	s.equal(must(s.db.Canonical(&box.Columns[0], id)), id)
	s.equal(must(s.db.Canonical(&box.Columns[box.Column("made")], made)), made+"+00:00")
}
