package client_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

// shop returns the fleet, and its node a.
func shop(t *testing.T) (*fleettest.Fleet, *client.Node) {
	t.Helper()
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	return f, f.Client("a")
}

const visit = "INSERT INTO visit SELECT id, 11, 'new' FROM satchel_next_id WHERE name = 'visit';"

// expectPending takes each transaction as its label and its number of changes.
func expectPending(f *fleettest.Fleet, n *client.Node, want ...string) {
	f.T.Helper()
	pending, err := n.Pending(f.T.Context())
	f.Must(err)
	var got []string
	for _, tx := range pending {
		got = append(got, fmt.Sprint(tx.Label, tx.Changes))
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("pending are %q, want %q", got, want)
	}
}

func TestEveryCommitIsATransaction(t *testing.T) {
	const begin = "INSERT INTO satchel_begin VALUES ('named');"
	// A step is SQL for one of two connections of the pool, or for another program.
	for name, c := range map[string]struct{ steps, want []string }{
		"autocommit": {[]string{"1" + visit + visit, "1" + visit}, []string{"1", "1", "1"}},
		"raw": {
			[]string{"1BEGIN;" + visit, "1" + visit + "COMMIT; BEGIN;" + visit + "END"},
			[]string{"2", "1"},
		},
		"two connections": {
			[]string{"1" + visit, "2BEGIN;" + visit + visit + "COMMIT", "1" + visit},
			[]string{"1", "2", "1"},
		},
		"rollback": {[]string{"1" + visit, "1BEGIN;" + visit + "ROLLBACK", "1" + visit}, []string{"1", "1"}},
		"first row undone": {
			[]string{"1" + visit, "1BEGIN; SAVEPOINT s;" + visit + "ROLLBACK TO s;" + visit + visit + "COMMIT"},
			[]string{"1", "2"},
		},
		"savepoint as begin": {
			[]string{"1SAVEPOINT s;" + visit + "SAVEPOINT t;" + visit + "RELEASE t;" + visit + "RELEASE s;" + visit},
			[]string{"3", "1"},
		},
		"other programs": {
			[]string{"x" + visit, "1" + visit, "xBEGIN;" + visit + visit + "COMMIT", "1" + visit},
			[]string{"1", "1", "2", "1"},
		},
		"label":          {[]string{"1BEGIN;" + begin + visit + "COMMIT;" + visit}, []string{"named1", "1"}},
		"label too late": {[]string{"1BEGIN;" + visit + begin + visit + "COMMIT"}, []string{"named2"}},
		"cascade":        {[]string{"1DELETE FROM visit WHERE id = 110", "1" + visit}, []string{"2", "1"}},
		"temp table commit": {
			[]string{"1CREATE TEMP TABLE t (x); BEGIN;" + visit + "INSERT INTO t VALUES (1);" + visit + "COMMIT"},
			[]string{"2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, n := shop(t)
			conns := map[byte]*sql.Conn{}
			for _, id := range []byte("12") {
				conn, err := n.DB().Conn(t.Context())
				f.Must(err)
				defer conn.Close()
				conns[id] = conn
			}
			for _, step := range c.steps {
				if step[0] == 'x' {
					f.Node("a").Script(step[1:])
				} else {
					_, err := conns[step[0]].ExecContext(t.Context(), step[1:])
					f.Must(err)
				}
			}
			expectPending(f, n, c.want...)
			f.Sync("a")
			if cycle := f.Cycle(); cycle.Transactions != len(c.want) || cycle.Rejects != 0 {
				t.Fatalf("the hub saw %+v", cycle)
			}
		})
	}
}

func mustExec(f *fleettest.Fleet, n *client.Node, statements string) {
	f.T.Helper()
	_, err := n.DB().Exec(statements)
	f.Must(err)
}

func TestACommitThatFailsEndsNothing(t *testing.T) {
	f, n := shop(t)
	n.DB().SetMaxOpenConns(1)
	const orphan = "BEGIN; PRAGMA defer_foreign_keys = ON; INSERT INTO line VALUES (7, 7, 1, 1); COMMIT"
	if _, err := n.DB().Exec(orphan); err == nil {
		t.Fatal("a line without its visit was committed")
	}
	mustExec(f, n, "INSERT INTO visit VALUES (7, 11, 'late'); COMMIT")
	expectPending(f, n, "2")
}

func TestMarksOutlastPragmasAndMigrations(t *testing.T) {
	f, n := shop(t)
	n.DB().SetMaxOpenConns(1)
	mustExec(f, n, "PRAGMA temp_store = MEMORY")
	mustExec(f, n, visit+visit)
	expectPending(f, n, "1", "1")
	// A wider table has the log made anew, by another connection.
	var wider strings.Builder
	for i := range 12 {
		fmt.Fprintf(&wider, "ALTER TABLE shop ADD COLUMN c%d TEXT;", i)
	}
	f.Migrate(wider.String(), fleettest.ShopRules)
	f.Settle(1)
	mustExec(f, n, visit+visit+"UPDATE shop SET c11 = 'x' WHERE id = 11")
	expectPending(f, n, "1", "1", "1")
}

func TestMarksLeaveResultsAlone(t *testing.T) {
	f, n := shop(t)
	result, err := n.DB().Exec("INSERT INTO visit VALUES (5, 11, 'x'), (6, 11, 'y')")
	f.Must(err)
	id, _ := result.LastInsertId()
	if rows, _ := result.RowsAffected(); id != 6 || rows != 2 {
		t.Fatalf("the last id is %d, and %d rows changed", id, rows)
	}
}

func TestReadersTakeNoWriteLock(t *testing.T) {
	f, n := shop(t)
	writer, err := n.DB().Begin()
	f.Must(err)
	_, err = writer.Exec(visit)
	f.Must(err)
	// This takes a new connection, which must be made without the lock too.
	reader, err := n.DB().BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	f.Must(err)
	var before, after int
	f.Must(reader.QueryRow("SELECT count(*) FROM visit").Scan(&before))
	f.Must(writer.Commit())
	f.Node("a").Write(visit)
	f.Must(reader.QueryRow("SELECT count(*) FROM visit").Scan(&after))
	if _, err := reader.Exec(visit); before != 2 || after != 2 || err == nil {
		t.Fatalf("the reader saw %d visits and then %d, and its write gave %v", before, after, err)
	}
	f.Must(reader.Commit())
	n.DB().SetMaxOpenConns(2)
	for range 4 {
		mustExec(f, n, visit)
	}
}

func TestDBIsDurableAndExtended(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Options.Extend = func(c *sqlite3.SQLiteConn) error { return c.RegisterFunc("shout", strings.ToUpper, true) }
	var got string
	f.Must(f.Client("a").DB().QueryRow(
		"SELECT shout('on ') || synchronous || foreign_keys FROM pragma_synchronous, pragma_foreign_keys").Scan(&got))
	if got != "ON 21" {
		t.Fatalf("got %q", got)
	}
}

// transfer reads and then writes, which a sync in between must not make fail.
func transfer(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	var id int64
	if err := tx.QueryRow("SELECT id FROM satchel_next_id WHERE name = 'visit'").Scan(&id); err != nil {
		return err
	}
	const visitAndCharge = "INSERT INTO visit VALUES (?, 11, 'busy'); UPDATE shop SET owed = owed + 1 WHERE id = 11"
	if _, err := tx.Exec(visitAndCharge, id); err != nil {
		return err
	}
	return tx.Commit()
}

func TestTheApplicationWorksDuringSyncs(t *testing.T) {
	f, n := shop(t)
	const writers, each = 3, 40
	group, ctx := errgroup.WithContext(t.Context())
	var done atomic.Int32
	for range writers {
		group.Go(func() error {
			defer done.Add(1)
			for range each {
				var apart int
				if err := transfer(ctx, n.DB()); err != nil {
					return err
				}
				const query = "SELECT owed - (SELECT count(*) FROM visit WHERE note = 'busy') FROM shop WHERE id = 11"
				err := n.DB().QueryRow(query).Scan(&apart)
				if err != nil || apart != 0 {
					return fmt.Errorf("a reader saw part of a transaction (%d): %w", apart, err)
				}
				if _, err := n.NextID(ctx, "visit"); err != nil {
					return err
				}
			}
			return nil
		})
	}
	transactions := 0
	for last := false; !last; {
		last = done.Load() == writers
		_, err := n.Sync(t.Context(), client.SyncOptions{})
		f.Must(err)
		transactions += f.Cycle().Transactions
	}
	f.Must(group.Wait())
	f.Settle(1)
	f.Converged()
	f.HQ.Expect("SELECT owed FROM shop WHERE id = 11", fmt.Sprint(writers*each))
	f.Expect()
	if transactions != writers*each {
		t.Fatalf("the hub saw %d transactions", transactions)
	}
}
