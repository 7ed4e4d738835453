package nodedb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

const testPiece = 10

// usePieces makes pieces of that many rows, until the end of a test that does not run in parallel.
func usePieces(t *testing.T, rows int) {
	was := PieceRows
	PieceRows = rows
	t.Cleanup(func() { PieceRows = was })
}

// newLongLog returns a node whose log has one transaction, which inserts the rows from 1 to 100.
func newLongLog(t *testing.T) *testNode {
	usePieces(t, testPiece)
	n := newTestNode(t, "CREATE TABLE p (id INTEGER PRIMARY KEY)")
	n.setVerified()
	n.write("WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO p SELECT i FROM n")
	return n
}

func (n *testNode) setVerified() { check(n.t, n.transact(n.SetVerified)) }

// insert has the application insert a row, in a transaction of its own.
func (n *testNode) insert(id int) {
	n.write(fmt.Sprintf("BEGIN; INSERT INTO satchel_begin VALUES (NULL); INSERT INTO p VALUES (%d); COMMIT", id))
}

// cutInStages cuts as pre-comms does, and calls atPoint on each side of each commit.
func (n *testNode) cutInStages(atPoint func(point string) error) error {
	ctx := fault.With(n.t.Context(), atPoint)
	staged, err := n.StageCut(ctx, n.s, 7)
	if err != nil {
		return err
	}
	if err := n.Transact(ctx, "node cut", func() error { return n.Cut(n.s, 7) }); err != nil || !staged {
		return err
	}
	return n.TrimLog(ctx)
}

// expectInserts cuts the rest of the log. It expects the transaction of newLongLog, one for each later row up
// to last, and nothing left over.
func (n *testNode) expectInserts(last int) {
	n.t.Helper()
	var inserts []string
	for id := 1; id <= last; id++ {
		inserts = append(inserts, fmt.Sprint("+p ", id))
	}
	equal(n.t, n.lapsed(), false)
	equal(n.t, n.cutAndFormat(), slices.Concat([]string{strings.Join(inserts[:100], "; ")}, inserts[100:]))
	n.expect("SELECT count(*) FROM satchel_changes", fmt.Sprint(last))
	n.expect("SELECT id FROM satchel_log", "0")
}

func TestStagedCutWritesLittleInEachCommit(t *testing.T) {
	for _, journal := range []string{"WAL", "DELETE"} {
		t.Run(journal, func(t *testing.T) {
			n := newLongLog(t)
			check(t, n.app.Close())
			check(t, n.conn.Script("PRAGMA journal_mode = "+journal))
			n.app = n.connect()
			last := 100
			before, err := n.conn.Int("SELECT total_changes()")
			check(t, err)
			check(t, n.cutInStages(func(point string) error {
				if strings.HasSuffix(point, ":before") {
					return nil
				}
				written, err := n.conn.Int("SELECT total_changes()")
				if written-before > 2*testPiece {
					t.Errorf("%d rows were written before %s", written-before, point)
				}
				before = written
				last++
				n.insert(last)
				return err
			}))
			n.expectInserts(last)
		})
	}
}

func TestStagedCutSurvivesACrashAtEachPoint(t *testing.T) {
	errCrash := errors.New("crash")
	for at := 1; ; at++ {
		n := newLongLog(t)
		passed := 0
		err := n.cutInStages(func(string) error {
			passed++
			if passed == at {
				return errCrash
			}
			return nil
		})
		if err == nil {
			return
		}
		equal(t, errors.Is(err, errCrash), true)
		txs, err := n.Txs(0)
		check(t, err)
		uncut, err := n.Preview(n.s)
		check(t, err)
		equal(t, len(txs)+len(uncut), 1)
		n.insert(101)
		if at%4 < 2 {
			check(t, n.cutInStages(func(string) error { return nil }))
		}
		n.expectInserts(101)
	}
}

func TestStagedCutGivesWayToAnotherConnection(t *testing.T) {
	for _, at := range []int{2, 5, 11} {
		n := newLongLog(t)
		other, err := Open(n.path, nil)
		check(t, err)
		defer other.Close()
		commits := 0
		check(t, n.cutInStages(func(point string) error {
			if point != "node stage:after" {
				return nil
			}
			commits++
			if commits != at {
				return nil
			}
			defer n.insert(101)
			return other.Transact(t.Context(), "other", func() error { return other.Cut(n.s, 7) })
		}))
		n.expectInserts(101)
	}
}

func TestAppendDiscardsAStagedCut(t *testing.T) {
	n := newLongLog(t)
	staged, err := n.StageCut(t.Context(), n.s, 7)
	check(t, err)
	equal(t, staged, true)
	check(t, n.transact(func() error {
		_, err := n.AppendOne(n.s, 7, txfile.Change{Op: txfile.Insert, Table: n.s.Tables[0].ID, Key: []any{int64(0)}})
		return err
	}))
	txs := n.cut()
	equal(t, len(txs), 2)
	equal(t, len(n.changes(txs[0], false)), 1)
	equal(t, len(n.changes(txs[1], false)), 100)
}
