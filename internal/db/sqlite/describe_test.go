package sqlite

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

func TestDescribeReadsWhatPragmasHide(t *testing.T) {
	s := newScratch(t, `CREATE TABLE "Par ent" (a, B, PRIMARY KEY (b, a));
		CREATE TABLE [odd "(t)"] ( -- a comment, with ( and CHECK
			id integer /* , */ CONSTRAINT pk PRIMARY KEY AUTOINCREMENT,
			'check' VARCHAR(5, 2) COLLATE nocase NOT NULL ON CONFLICT replace DEFAULT 'a,)'
			CONSTRAINT "short" CHECK (length("check") < 5 -- why
			),
			conflict DOUBLE DEFAULT -1_000.5 UNIQUE ON CONFLICT IGNORE,
			stored DEFAULT (1 + 2) REFERENCES "par ent" (b) ON DELETE SET DEFAULT DEFERRABLE INITIALLY DEFERRED,
			twice INT GENERATED ALWAYS AS (CAST(conflict AS INT) * 2) STORED,
			half AS (conflict / 2) NOT NULL,
			CHECK (id > 0) UNIQUE (stored, "check" COLLATE binary DESC) ON CONFLICT FAIL,
			FOREIGN KEY (STORED, conflict) REFERENCES "PAR ENT" ON UPDATE CASCADE NOT DEFERRABLE INITIALLY DEFERRED);
		CREATE UNIQUE INDEX i ON [odd "(t)"] (substr("check", 1, 2) COLLATE rtrim DESC, "check")
			WHERE conflict IN (1, 2) -- end`)
	want := &schema.Table{
		Name: `odd "(t)"`, Key: []int{0}, RowID: true, Generator: true, OnConflict: true,
		Columns: []schema.Column{
			{ID: 0, Name: "id", Type: "INTEGER", Affinity: value.Integer},
			{ID: 1, Name: "check", Type: "VARCHAR(5, 2)", Affinity: value.Text, Collation: "NOCASE", NotNull: true,
				OnConflict: "REPLACE", Default: "'a,)'"},
			{ID: 2, Name: "conflict", Type: "DOUBLE", Affinity: value.Real, Default: "-1_000.5"},
			{ID: 3, Name: "stored", Default: "(1 + 2)"},
			{ID: 4, Name: "twice", Type: "INT", Affinity: value.Integer, Generated: true,
				Expression: "CAST(conflict AS INT) * 2", Stored: true},
			{ID: 5, Name: "half", NotNull: true, Generated: true, Expression: "conflict / 2"},
		},
		Checks: []schema.Check{{Name: "short", Expression: `length("check") < 5`}, {Expression: "id > 0"}},
		Indexes: []schema.Index{
			{Unique: true, Terms: []schema.Term{{Column: "conflict"}}, OnConflict: "IGNORE"},
			{Unique: true, Terms: []schema.Term{{Column: "stored"}, {Column: "check", Descending: true}},
				OnConflict: "FAIL"},
			{Name: "i", Unique: true, Where: "conflict IN (1, 2)", Terms: []schema.Term{
				{Expression: `substr("check", 1, 2)`, Collation: "RTRIM", Descending: true},
				{Column: "check", Collation: "NOCASE"},
			}},
		},
		References: []schema.Reference{
			{Columns: []int{3}, Table: "Par ent", To: []string{"B"}, OnDelete: "SET DEFAULT", Deferred: true},
			{Columns: []int{3, 2}, Table: "Par ent", To: []string{"B", "a"}, OnUpdate: "CASCADE"},
		},
	}
	if diff := cmp.Diff(want, s.table(`ODD "(t)"`)); diff != "" {
		t.Error(diff)
	}
	if absent := s.table("absent"); absent != nil {
		t.Errorf("a missing table is %v", absent)
	}
}

func TestDescribeKeys(t *testing.T) {
	for definition, holds := range map[string]func(*schema.Table) bool{
		"(a INTEGER PRIMARY KEY DESC)":               func(t *schema.Table) bool { return !t.RowID && len(t.Key) == 1 },
		"(a INTEGER, PRIMARY KEY (a DESC))":          func(t *schema.Table) bool { return t.RowID && !t.Generator },
		"(a INTEGER, PRIMARY KEY (a AUTOINCREMENT))": func(t *schema.Table) bool { return t.RowID && t.Generator },
		"(a INT PRIMARY KEY ON CONFLICT REPLACE)": func(t *schema.Table) bool {
			return !t.RowID && t.OnConflict && t.Indexes == nil
		},
		"(a TEXT, PRIMARY KEY (a COLLATE NoCase))": func(t *schema.Table) bool {
			return t.Columns[0].Collation == "NOCASE"
		},
		"(a ANY, strict REFERENCES absent)": func(t *schema.Table) bool {
			return !t.Strict && t.Columns[0].Affinity == value.Numeric && t.Key == nil && t.Unusable == "" &&
				len(t.References) == 0
		},
		"(a INTEGER PRIMARY KEY, b ANY) STRICT, WITHOUT ROWID": func(t *schema.Table) bool {
			return !t.RowID && t.WithoutRowID && t.Strict && t.Columns[1].Affinity == value.None
		},
		"AS SELECT 1 AS a, CAST(2 AS TEXT)": func(t *schema.Table) bool { return t.Columns[1].Affinity == value.Text },
	} {
		if table := newScratch(t, "CREATE TABLE t "+definition).table("t"); !holds(table) {
			t.Errorf("%s is %+v", definition, table)
		}
	}
}

func TestDescribeSaysWhatItCannotUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	s := scratch{t: t}
	s.must(os.WriteFile(path, nil, 0o600))
	app, err := Open(path, func(c *sqlite3.SQLiteConn) error {
		if err := c.RegisterCollation("ours", strings.Compare); err != nil {
			return err
		}
		return c.RegisterFunc("own", strings.ToUpper, true)
	})
	s.must(err)
	defer app.Close()
	s.must(app.Script(`CREATE TABLE plain (id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE TABLE satchel_x (a);
		CREATE VIEW v AS SELECT 1;
		CREATE VIRTUAL TABLE search USING fts4 (a); CREATE TABLE search_history (a);
		CREATE TABLE checked (a CHECK (own(a) = a)); CREATE TABLE generated (a, b AS (own(a)));
			CREATE TABLE defaulted (a DEFAULT (own('')));
		CREATE TABLE indexed (a); CREATE INDEX i ON indexed (own(a));
		CREATE TABLE triggered (a); CREATE TRIGGER d AFTER DELETE ON triggered BEGIN SELECT own(old.a); END;
		CREATE TABLE collated (a COLLATE ours); CREATE TABLE sorted (a); CREATE INDEX j ON sorted (a COLLATE ours);
		CREATE TABLE keyed (a COLLATE ours PRIMARY KEY) WITHOUT ROWID`))
	bare, err := Open(path, nil)
	s.must(err)
	defer bare.Close()
	// What keeps each table from being read, and from being written.
	const function, collation = "function own,", "collation ours,"
	want := map[string][2]string{
		"plain": {}, "search": {"virtual table"}, "search_history": {}, "checked": {1: function},
		"generated": {1: function},
		"defaulted": {1: function}, "indexed": {1: function}, "triggered": {1: function},
		"collated": {}, "sorted": {1: collation}, "keyed": {"collation OURS,", collation},
	}
	for _, c := range []*Conn{bare, app} {
		db, err := c.Describe()
		s.must(err)
		if len(db.Tables) != len(want) || len(db.Views) != 1 {
			t.Errorf("there are %d tables and %d views", len(db.Tables), len(db.Views))
		}
		for _, table := range db.Tables {
			reasons := want[table.Name]
			if c == app && table.Name != "search" {
				reasons = [2]string{}
			}
			unwritable := strings.Join(slices.Collect(maps.Values(table.Unwritable)), "; ")
			for i, got := range []string{table.Unusable, unwritable} {
				if !strings.Contains(got, reasons[i]) || (reasons[i] == "") != (got == "") {
					t.Errorf("%s is held back by %q, want %q", table.Name, got, reasons[i])
				}
			}
		}
	}
}
