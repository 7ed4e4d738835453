package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/testing/enginetest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

// orders has a table whose trigger runs the SQL that is inserted into it.
const orders = `CREATE TABLE orders (sql text PRIMARY KEY);
	CREATE FUNCTION obey() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE new.sql; RETURN NULL; END';
	CREATE TRIGGER obey AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION obey();`

// watched is a transaction that writes for a node, under a watch.
type watched struct {
	*testHub
	tx    engine.Tx
	watch engine.DeleteWatch
}

func (s *testHub) watched() watched {
	tx := s.begin(enginetest.Deferring)
	check(tx.Attribute(engine.Writer{Node: 7}))
	return watched{s, tx, must(tx.WatchDeletes(s.capture))}
}

func (w watched) write(writes ...engine.Write) { check(w.tx.Write(writes)) }

func (w watched) order(sql string) { w.write(insert(w.schema.Table("orders"), sql)) }

// lost expects each table with the rows of its Deletes, or with its count.
func (w watched) lost(foreseen map[string]int, want ...string) {
	w.Helper()
	var got []string
	for _, d := range must(w.watch.Unforeseen(foreseen)) {
		shown := d.Table
		for _, e := range d.Entries {
			shown += fmt.Sprint(" ", e.Row)
		}
		if d.Count > 0 {
			shown += fmt.Sprint(" ", d.Count)
		}
		got = append(got, shown)
	}
	w.equal(got, want)
}

func TestAWatchSeesCascadesThatDescribeDoesNot(t *testing.T) {
	s := newHub(t, items+`CREATE TABLE part (item int, year int) PARTITION BY LIST (year);
		CREATE TABLE one PARTITION OF part FOR VALUES IN (1); CREATE TABLE two PARTITION OF part FOR VALUES IN (2);
		CREATE TABLE three PARTITION OF part FOR VALUES IN (3);
		CREATE TABLE shown (item int REFERENCES item ON DELETE CASCADE);
		INSERT INTO part VALUES (1, 1), (1, 2), (1, 3)`)
	item := s.captured("item")
	s.install(item)
	w := s.watched()
	s.equal(w.watch == nil, true)
	w.tx.Rollback()

	connect(t, pgtest.As(s.url, "postgres")).do(`CREATE SCHEMA vault;
		CREATE TABLE vault.secret (item int REFERENCES item ON DELETE CASCADE); INSERT INTO vault.secret VALUES (2)`)
	s.do(`ALTER TABLE one ADD FOREIGN KEY (item) REFERENCES item ON DELETE CASCADE;
		ALTER TABLE two ADD FOREIGN KEY (item) REFERENCES item ON DELETE CASCADE`)
	w = s.watched()
	w.write(remove(item.Table, 1))
	w.lost(map[string]int{"item": 1}, "part 2")
	w.write(remove(item.Table, 2))
	w.lost(map[string]int{"item": 1}, "vault.secret 1")
}

func TestAWatchSeesRulesInheritanceAndTruncates(t *testing.T) {
	s := newHub(t, items+orders+`CREATE TABLE heir () INHERITS (item); INSERT INTO heir VALUES (3), (4);
		CREATE TABLE memo (id int PRIMARY KEY); INSERT INTO memo VALUES (1), (2), (3);
		CREATE TABLE stamp (id int PRIMARY KEY);
		CREATE RULE tidy AS ON INSERT TO stamp DO ALSO DELETE FROM memo WHERE id = new.id`)
	item := s.captured("item")
	s.install(item)
	w := s.watched()
	w.write(insert(s.schema.Table("stamp"), 1))
	w.lost(nil, "memo 1")
	w.write(remove(item.Table, 3))
	w.order("SELECT")
	w.lost(map[string]int{"item": 1})
	w.order("TRUNCATE item, memo")
	w.lost(nil, "item [1] [2] [4]", "memo 1")
	w.order("SELECT 1")
	w.lost(nil)
}

func TestAWatchLeavesOutOtherWritersAndWhatWasUndone(t *testing.T) {
	s := newHub(t, items+orders+"INSERT INTO item VALUES (3); CREATE TABLE memo AS SELECT generate_series(1, 3) id")
	s.install(s.captured("item"))
	w := s.watched()
	check(w.tx.Attribute(engine.Writer{}))
	w.order("DELETE FROM memo WHERE id = 1")
	s.do("DELETE FROM item WHERE id = 1")
	check(w.tx.Savepoint())
	w.order("DELETE FROM memo; DELETE FROM item WHERE id = 2")
	s.refused(w.tx.Write([]engine.Write{insert(s.schema.Table("orders"), "SELECT 1 / 0")}), engine.BadValue)
	check(w.tx.Undo())
	check(w.tx.Savepoint())
	w.order("DELETE FROM item WHERE id = 3")
	check(w.tx.Release())
	w.lost(nil, "item [3]", "memo 1")
}

func TestAWatchFiresDeferredTriggersOnlyWhenAsked(t *testing.T) {
	s := newHub(t, items+orders+`DROP TRIGGER obey ON orders;
		CREATE CONSTRAINT TRIGGER obey AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION obey()`)
	s.install(s.captured("item"))
	w := s.watched()
	for _, key := range []string{"1", "2"} {
		w.order("DELETE FROM item WHERE id = " + key)
		w.lost(nil)
		check(w.watch.(engine.DeferredWatch).RunDeferred())
		w.lost(nil, "item ["+key+"]")
	}
}

func TestAWatchSaysThatItNeedsTrackCounts(t *testing.T) {
	s := newHub(t, items+orders)
	database := s.do("SELECT current_database()")
	connect(t, pgtest.As(s.url, "postgres")).do("ALTER DATABASE " + database + " SET track_counts = off")
	s.begin(engine.Read) // which keeps the connection that was made before
	_, err := s.begin(enginetest.Deferring).WatchDeletes(s.capture)
	if engine.IgnoreRefusal(err) == nil || !strings.Contains(err.Error(), "track_counts = on") {
		t.Errorf("got %v", err)
	}
}
