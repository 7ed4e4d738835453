package office_test

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

// Nodes check a primary key at once, where the hub may wait for the commit.
func TestPostgresSwapOfDeferrableKeysStallsNoNode(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres,
		`CREATE TABLE peg (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, coat text);
		INSERT INTO peg VALUES (1, 'red'), (2, 'blue'), (3, 'green'), (4, 'grey')`, "tables: {peg: {send: all}}")
	a := f.Add("a")
	f.HQ.Write("UPDATE peg SET id = 2 WHERE coat = 'red'", "UPDATE peg SET id = 1 WHERE coat = 'blue'",
		"INSERT INTO peg VALUES (3, 'pink')", "DELETE FROM peg WHERE coat = 'green'")
	a.Write("UPDATE peg SET coat = 'black' WHERE id = 4")
	f.Settle(1)
	f.Same("a", "peg", "SELECT * FROM peg")

	f.HQ.Write("UPDATE peg SET id = id + 1")
	a.Write("INSERT INTO peg VALUES (5, 'white')")
	f.Settle(2)
	f.Expect("a open collision")
	f.Same("a", "peg", "SELECT * FROM peg")
	expectNoStall(f)
}

// A node's pending row may hold a value that the hub's trigger has given to another.
func TestPostgresUniqueColumnThatATriggerFillsStallsNoNode(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, `CREATE TABLE docket (id int PRIMARY KEY, code text NOT NULL UNIQUE);
		CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.code = 'D' || new.id;
		RETURN new; END $$;
		CREATE TRIGGER number BEFORE INSERT ON docket FOR EACH ROW EXECUTE FUNCTION number()`,
		"tables: {docket: {send: all}}")
	a := f.Add("a")
	a.Write("INSERT INTO docket VALUES (1, 'D2'), (2, 'D1'), (3, NULL), (4, NULL)")
	f.Sync()
	f.HQ.Write("INSERT INTO docket VALUES (7, '')")
	f.Cycle()
	a.Write("INSERT INTO docket VALUES (5, 'D7'), (6, 'D3')")
	f.Settle(2)
	f.Expect()
	a.Expect("SELECT group_concat(code) FROM (SELECT code FROM docket ORDER BY id)", "D1,D2,D3,D4,D5,D6,D7")
	expectNoStall(f)
}
