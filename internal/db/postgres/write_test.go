package postgres_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/testing/enginetest"
	"github.com/satchel/satchel/txfile"
)

func TestWritingInSetsHasTheOutcomeOfWritingInOrder(t *testing.T) {
	s := newHub(t, `CREATE TABLE team (id int PRIMARY KEY, code int UNIQUE, funds int CHECK (funds < 9));
		CREATE TABLE player (id int PRIMARY KEY, team int REFERENCES team ON DELETE CASCADE,
			mentor int REFERENCES player ON DELETE SET NULL);
		CREATE TABLE goal (id int PRIMARY KEY, player int REFERENCES player ON DELETE CASCADE)`)
	team, player, goal := s.schema.Table("team"), s.schema.Table("player"), s.schema.Table("goal")
	random := mathrand.New(mathrand.NewPCG(3, 4))
	n := func() int { return random.IntN(10) }
	draw := func() engine.Write {
		return []engine.Write{
			insert(team, n(), n(), n()), insert(player, n(), n(), nil), insert(player, n(), n(), n()),
			insert(goal, n(), n()), insert(goal, n(), n()),
			update(team, n(), "funds", n()), update(team, n(), "funds", n()), update(team, n(), "code", n()),
			update(player, n(), "team", n()),
			update(goal, n(), "id", n()), remove([]*schema.Table{team, player, goal}[n()%3], n()),
		}[random.IntN(11)]
	}
	tx := s.begin(engine.ReadWrite)
	contents := func() (rows [][]any) {
		must(tx.Run(`SELECT t::text FROM team t
			UNION ALL SELECT 'p' || p::text FROM player p
			UNION ALL SELECT 'g' || g::text FROM goal g ORDER BY 1`, nil, collect(&rows)))
		return rows
	}
	attempt := func(writes ...engine.Write) bool {
		check(tx.Savepoint())
		err := tx.Write(writes)
		if _, refused := errors.AsType[*engine.Refusal](err); refused || errors.Is(err, engine.ErrNoRowChanged) {
			check(tx.Undo())
			return false
		}
		check(err)
		check(tx.Release())
		return true
	}
	for range 40 {
		var good []engine.Write
		var bad engine.Write
		place := 0
		check(tx.Savepoint())
		for range 80 {
			if w := draw(); attempt(w) {
				good = append(good, w)
			} else if place == 0 || n() == 0 {
				bad, place = w, len(good)
			}
		}
		want := contents()
		check(tx.Undo())
		if attempt(append(append(good[:place:place], bad), good[place:]...)...) {
			t.Fatalf("%v passed as write %d of a set, and not by itself", bad, place)
		}
		s.equal(attempt(good...), true)
		s.equal(contents(), want)
	}
}

func TestUpdatesOfOneRowMergeUnlessTheValuesBetweenMatter(t *testing.T) {
	s := newHub(t, `CREATE DOMAIN small AS int CHECK (VALUE < 9);
		CREATE TABLE tally (id int PRIMARY KEY, free int NOT NULL, capped int CHECK (capped < 9), typed small);
		CREATE TABLE ratio (id int PRIMARY KEY, part int, share int GENERATED ALWAYS AS (100 / part) STORED);
		INSERT INTO tally VALUES (1, 1, 1, 1); INSERT INTO ratio VALUES (1, 1)`)
	s.install(s.captured("tally", "free"))
	// steps takes a column through the values, of which the first is the one that it has.
	steps := func(table, column string, values ...any) (writes []engine.Write) {
		for i := 1; i < len(values); i++ {
			w := update(s.schema.Table(table), 1, column, values[i])
			w.Expect = widened([]any{values[i-1]})
			writes = append(writes, w)
		}
		return writes
	}
	write := func(writes ...engine.Write) error {
		tx := s.begin(engine.ReadWrite)
		defer tx.Rollback()
		if err := tx.Write(writes); err != nil {
			return err
		}
		return tx.Commit()
	}
	check(write(steps("tally", "free", 1, 2, 3, 4)...))
	s.equal(s.do("SELECT free FROM tally"), "4")
	s.equal(s.cycle(), []string{"U[1 1]"})
	check(write(steps("tally", "free", 4, 5, 4)...))
	s.equal(s.cycle(), []string{"U[1 4]", "U[1 5]"})

	s.is(write(append(steps("tally", "free", 4, 5), steps("tally", "free", 6, 7)...)...), engine.ErrNoRowChanged)
	s.refused(write(steps("tally", "free", 4, nil, 5)...), engine.NotNull)
	s.refused(write(steps("tally", "capped", 1, 9, 2)...), engine.Check)
	s.refused(write(steps("tally", "typed", 1, 9, 2)...), engine.Check)
	s.refused(write(steps("ratio", "part", 1, 0, 2)...), engine.BadValue)
}

func TestMergedUpdatesOfSeveralShapesDoWhatEachWould(t *testing.T) {
	s := newHub(t, `CREATE TABLE shop (id int PRIMARY KEY, seen text, visits int, owed int CHECK (owed < 50));
		INSERT INTO shop SELECT i, 'never', 0, 0 FROM generate_series(1, 4) i`)
	shop := s.schema.Table("shop")
	random := mathrand.New(mathrand.NewPCG(5, 6))
	for range 60 {
		rows := map[int64][]any{}
		for id := range int64(4) {
			rows[id+1] = []any{id + 1, "never", int64(0), int64(0)}
		}
		var writes []engine.Write
		isRefused := false
		for range 24 {
			row := rows[1+random.Int64N(4)]
			next := []any{nil, fmt.Sprint("day ", random.IntN(5)), random.Int64N(5), random.Int64N(51)}
			w := engine.Write{Op: txfile.Update, Table: shop, Key: row[:1]}
			w.Columns = [][]int{{1}, {1}, {2}, {2, 1}, {3, 1}, {1, 2, 3}}[random.IntN(6)]
			for _, column := range w.Columns {
				w.Expect = append(w.Expect, row[column])
				w.Values = append(w.Values, next[column])
				row[column] = next[column]
			}
			isRefused = isRefused || row[3] == int64(50)
			writes = append(writes, w)
		}
		tx := s.begin(engine.ReadWrite)
		if err := tx.Write(writes); isRefused {
			s.refused(err, engine.Check)
		} else {
			check(err)
			var got [][]any
			must(tx.Run("SELECT * FROM shop ORDER BY id", nil, collect(&got)))
			s.equal(got, [][]any{rows[1], rows[2], rows[3], rows[4]})
		}
		tx.Rollback()
	}
}

func TestAnUndoNeverReachesAnEarlierSavepoint(t *testing.T) {
	s := newHub(t, "CREATE TABLE mark (id bigint PRIMARY KEY)")
	tx := s.begin(engine.ReadWrite)
	check(tx.Savepoint())
	must(tx.Exec("INSERT INTO mark VALUES (?)", 1))
	check(tx.ExecQueued("INSERT INTO mark SELECT id FROM mark"))
	check(tx.Release())
	check(tx.Savepoint())
	s.refused(tx.Write([]engine.Write{insert(s.schema.Table("mark"), 2)}), engine.Unique)
	if tx.Undo() == nil {
		t.Error("the transaction goes on without work that it has released")
	}
}

func TestWhatIsRefusedAndWhatIsNot(t *testing.T) {
	s := newHub(t, items+`CREATE INDEX ON item (note);
		CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			CASE new.owner WHEN 1 THEN RAISE 'no' USING ERRCODE = 'AB123'; WHEN 2 THEN RETURN NULL;
			WHEN 3 THEN PERFORM FROM nowhere; WHEN 4 THEN RAISE serialization_failure; ELSE RETURN new;
			END CASE; END $$;
		CREATE TRIGGER judge BEFORE UPDATE ON item FOR EACH ROW EXECUTE FUNCTION judge();
		CREATE TABLE part (id int PRIMARY KEY, item int REFERENCES item DEFERRABLE)`)
	item, part := s.schema.Table("item"), s.schema.Table("part")
	write := func(w engine.Write) error {
		tx := s.begin(engine.ReadWrite)
		defer tx.Rollback()
		return tx.Write([]engine.Write{w})
	}
	long := ""
	for range 500 {
		long += rand.Text()
	}
	s.refused(write(update(item, 1, "note", long)), engine.BadValue)
	s.refused(write(update(item, 1, "owner", 1)), engine.Other)
	s.is(write(update(item, 1, "owner", 2)), engine.ErrNoRowChanged)
	s.is(write(update(item, 1, "owner", 4)), engine.ErrTransient)
	s.refused(write(update(item, 1, "owner", 3)), engine.Other)

	s.refused(write(insert(part, 1, 3)), engine.ForeignKey)
	s.in(enginetest.Deferring, func(tx engine.Tx) {
		check(tx.Write([]engine.Write{insert(part, 1, 3), insert(item, 3, 0, nil)}))
	})
	deferring := s.begin(enginetest.Deferring)
	check(deferring.Write([]engine.Write{insert(part, 2, 4)}))
	s.refused(deferring.Commit(), engine.ForeignKey)
	s.in(engine.ReadWrite, func(engine.Tx) {})
}

// BenchmarkWrite applies files of 40 orders, each with three lines and a payment
// against one of 100 customers, with capture and foreign keys on.
func BenchmarkWrite(b *testing.B) {
	s := newHub(b, `CREATE TABLE customer (id int PRIMARY KEY, name text, owed int CHECK (owed >= 0));
		CREATE TABLE article (id int PRIMARY KEY);
		CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE, placed text,
			weight float8, note text);
		CREATE TABLE line (id int PRIMARY KEY, orders int REFERENCES orders ON DELETE CASCADE,
			article int REFERENCES article, quantity int);
		CREATE INDEX ON orders (customer); CREATE INDEX ON line (orders);
		INSERT INTO customer SELECT n, 'name', 0 FROM generate_series(0, 19999) n;
		INSERT INTO article SELECT generate_series(0, 499); ANALYZE customer, article`)
	s.install(s.captured("customer"), s.captured("orders", "customer"), s.captured("line", "orders"))
	customer, orders, line := s.schema.Table("customer"), s.schema.Table("orders"), s.schema.Table("line")
	random := mathrand.New(mathrand.NewPCG(1, 1))
	tx, changes := s.begin(engine.ReadWrite), 0
	for file := 0; b.Loop(); file++ {
		var writes []engine.Write
		var keys [][]any
		for range 40 {
			id, who := changes+len(writes), file%200*100+random.IntN(100)
			writes = append(writes, insert(orders, id, who, "2030-01-02 09:00:00", 1.5, "leave it at the door"))
			for i := range 3 {
				writes = append(writes, insert(line, id+i, id, random.IntN(500), 1))
			}
			writes = append(writes, update(customer, who, "owed", id))
			keys = append(keys, []any{int64(who)})
		}
		check(tx.Attribute(engine.Writer{Node: engine.NodeID(file + 1)}))
		check(tx.Savepoint())
		selected(tx, engine.Selection{
			Table: customer, Columns: everyColumn(customer), By: customer.Key, Values: keys, Lock: true,
		})
		check(tx.Write(writes))
		check(tx.Release())
		changes += len(writes)
		if file%50 == 49 {
			check(tx.Commit())
			tx = s.begin(engine.ReadWrite)
		}
	}
	b.ReportMetric(float64(changes)/b.Elapsed().Seconds(), "changes/s")
}
