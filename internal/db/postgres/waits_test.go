package postgres_test

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/postgres"
	"github.com/satchel/satchel/internal/testing/enginetest"
	"github.com/satchel/satchel/internal/testing/pgtest"
)

const crates = `CREATE TABLE depot (id int PRIMARY KEY); INSERT INTO depot VALUES (1), (2);
	CREATE TABLE crate (id int PRIMARY KEY, depot int REFERENCES depot DEFERRABLE, tag text UNIQUE);
	INSERT INTO crate VALUES (1, 1, 'a'), (2, 1, 'b')`

func (s *testHub) yielding(mode engine.Mode) engine.Tx {
	tx := s.begin(mode)
	tx.YieldLocks()
	return tx
}

// await returns once a query gives a row.
func (s *testHub) await(query string) {
	s.Helper()
	for began := time.Now(); s.do(query) == ""; time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.Fatalf("no row came of %s", query)
		}
	}
}

// awaitWaiter returns once a session has waited that long for a lock.
func (s *testHub) awaitWaiter(age time.Duration) {
	s.await("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	time.Sleep(age)
}

func TestATransactionGivesWayAtEachKindOfLock(t *testing.T) {
	s := newHub(t, crates)
	crate := s.schema.Table("crate")
	write := func(w engine.Write) func(engine.Tx) error {
		return func(tx engine.Tx) error { return tx.Write([]engine.Write{w}) }
	}
	for held, step := range map[string]func(engine.Tx) error{
		"SELECT FROM crate FOR SHARE": func(tx engine.Tx) error {
			return tx.Select(engine.Selection{Table: crate, Columns: crate.Key, Lock: true}, nil)
		},
		"UPDATE crate SET tag = 'c' WHERE id = 1": write(remove(crate, 1)),
		"SELECT FROM depot FOR UPDATE":            write(insert(crate, 3, 2, "c")),
		"INSERT INTO crate VALUES (4, 1, 'c')":    write(insert(crate, 3, 1, "c")),
		"LOCK crate":                              write(remove(crate, 1)),
		"LOCK depot": func(tx engine.Tx) error {
			_, err := tx.Run("DELETE FROM depot WHERE id = :id", map[string]any{"id": 2}, nil)
			return err
		},
	} {
		s.do("BEGIN;" + held)
		tx := s.yielding(engine.ReadWrite)
		for range 2 { // the second time, it is prepared
			check(tx.Savepoint())
			s.is(step(tx), engine.ErrLocked)
			check(tx.Undo())
		}
		s.do("ROLLBACK")
		check(step(tx))
		tx.Rollback()
	}

	s.do("BEGIN; SELECT FROM depot FOR UPDATE")
	tx := s.yielding(enginetest.Deferring)
	check(write(insert(crate, 3, 2, "c"))(tx))
	s.is(tx.Commit(), engine.ErrLocked)
}

func TestAnApplicationIsNeverTheVictimOfADeadlock(t *testing.T) {
	for _, age := range []time.Duration{0, 500 * time.Millisecond, 960 * time.Millisecond} {
		t.Run(age.String(), func(t *testing.T) {
			t.Parallel()
			s := newHub(t, crates)
			if age > 900*time.Millisecond && s.do("SELECT current_setting('server_version_num')::int < 140000") == "t" {
				t.Skip("this server does not say when a wait began")
			}
			crate := s.schema.Table("crate")
			tx := s.begin(engine.ReadWrite)
			check(tx.Write([]engine.Write{remove(crate, 2)}))
			outcome := make(chan error)
			application := connect(t, s.url)
			go func() { outcome <- application.try("DELETE FROM crate WHERE id = 1; DELETE FROM crate WHERE id = 2") }()
			s.awaitWaiter(age)
			s.is(tx.Write([]engine.Write{remove(crate, 1)}), engine.ErrTransient)
			tx.Rollback()
			s.is(<-outcome, nil)
		})
	}
}

func TestAnApplicationWithAShorterDeadlockTimeoutIsNoVictim(t *testing.T) {
	s := newHub(t, crates)
	crate := s.schema.Table("crate")
	tx := s.begin(engine.ReadWrite)
	// Only later sessions get it.
	connect(t, pgtest.As(s.url, "postgres")).do(
		`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET deadlock_timeout = 300', current_database()); END $$`)
	time.Sleep(100 * time.Millisecond) // for as long, a connection goes by what it last saw
	check(tx.Write([]engine.Write{remove(crate, 2)}))
	outcome := make(chan error)
	application := connect(t, s.url)
	go func() { outcome <- application.try("DELETE FROM crate WHERE id = 1; DELETE FROM crate WHERE id = 2") }()
	s.awaitWaiter(0)
	s.is(tx.Write([]engine.Write{remove(crate, 1)}), engine.ErrTransient)
	tx.Rollback()
	s.is(<-outcome, nil)
}

func TestAnApplicationIsNoVictimOfASlowTrigger(t *testing.T) {
	// The trigger goes for its lock just before the application looks for a deadlock.
	s := newHub(t, crates+`;
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted
				AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) LOOP
				PERFORM pg_sleep(0.001);
			END LOOP;
			PERFORM pg_sleep(0.965);
			DELETE FROM depot WHERE id = 2;
			RETURN NULL;
		END $$;
		CREATE TRIGGER slow AFTER DELETE ON crate FOR EACH ROW EXECUTE FUNCTION slow()`)
	s.install()
	defer must(s.db.LockShared(t.Context()))()
	tx := s.yielding(engine.ReadWrite)
	must(tx.WatchDeletes(engine.Capture{}))
	crate := s.schema.Table("crate")
	check(tx.Select(engine.Selection{Table: crate, Columns: crate.Key, Lock: true}, nil))
	application := connect(t, s.url)
	application.do("BEGIN; SELECT FROM depot WHERE id = 2 FOR UPDATE")
	outcome := make(chan error)
	go func() { outcome <- application.try("SELECT FROM crate FOR UPDATE") }()
	s.is(tx.Write([]engine.Write{remove(crate, 1)}), engine.ErrLocked)
	tx.Rollback()
	s.is(<-outcome, nil)
}

func TestWritersOfTheLedgerWaitForEachOther(t *testing.T) {
	s := newHub(t, "CREATE TABLE satchel_tally (n bigint); INSERT INTO satchel_tally VALUES (0)")
	const count = "UPDATE satchel_tally SET n = n + 1"
	first, second := s.yielding(engine.ReadWrite), s.yielding(engine.ReadWrite)
	must(first.Exec(count))
	check(second.ExecQueued(count))
	outcome := make(chan error)
	go func() { outcome <- second.Commit() }()
	s.awaitWaiter(500 * time.Millisecond)
	check(first.Commit())
	s.is(<-outcome, nil)
	s.equal(s.do("TABLE satchel_tally"), "2")
}

func TestStagingLocksNothingThatApplicationsUse(t *testing.T) {
	s := newHub(t, crates)
	s.install(s.captured("crate"))
	s.do("UPDATE crate SET tag = 'c' WHERE id = 1")
	wider := engine.Capture{Tables: []engine.Captured{s.captured("crate", "depot"), s.captured("depot")}}
	tx := s.begin(engine.Migrate)
	check(tx.(engine.StagedInstaller).Stage(wider))
	var rows [][]any
	for _, c := range wider.Tables {
		check(tx.Entries(c, 0, func(e engine.Entry) error { return collect(&rows)(e.Row) }))
	}
	s.equal(rows, [][]any{{int64(1), int64(1)}})
	s.do("SET lock_timeout = 1; UPDATE crate SET depot = 2 WHERE id = 2; INSERT INTO depot VALUES (3); " +
		"TABLE satchel_next_id")

	check(tx.Install(wider))
	s.do("TABLE crate; TABLE depot; TABLE satchel_next_id")
	check(tx.Commit())
	s.capture = wider
	s.equal(s.cycle(), []string{"U[1 1]", "U[2 2]"})
	s.equal(s.do("SELECT relname FROM pg_class WHERE relname ~ 'staged'"), "")
}

// It changes the bound, so it is not a parallel test.
func TestSQLThatRunsWithoutEndIsRefused(t *testing.T) {
	s := newHub(t, crates+`;
		CREATE FUNCTION endless() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(600); END $$;
		CREATE TRIGGER endless AFTER DELETE ON crate FOR EACH ROW EXECUTE FUNCTION endless()`)
	s.install()
	defer func(was time.Duration) { *postgres.LongestStatement = was }(*postgres.LongestStatement)
	*postgres.LongestStatement = 50 * time.Millisecond
	defer must(s.db.LockShared(t.Context()))()
	tx := s.yielding(engine.ReadWrite)
	must(tx.WatchDeletes(engine.Capture{}))
	check(tx.Savepoint())
	s.refused(tx.Write([]engine.Write{remove(s.schema.Table("crate"), 1)}), engine.Other)
	check(tx.Undo())
	_, err := tx.Run("SELECT pg_sleep(600)", nil, nil)
	s.refused(err, engine.Other)
}
