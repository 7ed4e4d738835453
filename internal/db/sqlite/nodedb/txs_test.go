package nodedb

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/txfile"
)

var samples = []txfile.Change{
	{Op: txfile.Report, Key: []any{int64(1)}, Columns: []txfile.ColumnID{0}, New: []any{[]byte{}}},
	{Op: txfile.Insert, Table: 300, Key: []any{nil, "k"}},
	{Op: txfile.Update, Table: 1, Key: []any{int64(math.MinInt64)}, Columns: []txfile.ColumnID{2, 65535},
		Old: []any{math.Inf(-1), ""}, New: []any{nil, "\xff\x00"}},
}

func TestAppend(t *testing.T) {
	n := newSite(t, people)
	for _, changes := range [][]txfile.Change{nil, samples, samples} {
		check(t, n.transact(func() error {
			return n.Append(n.s, 3, func(add func(txfile.Change) error) (err error) {
				for _, c := range changes {
					err = errors.Join(err, add(c))
				}
				return err
			})
		}))
	}
	check(t, n.SetTxState(2, store.TxOut))
	txs := n.cut()
	equal(t, len(txs), 2)
	equal(t, []store.TxState{txs[0].State, txs[1].State}, []store.TxState{store.TxReport, store.TxOut})
	equal(t, n.changes(txs[0], false), samples)
	equal(t, txs[0].Digest != txs[1].Digest, true)
}

func TestUndo(t *testing.T) {
	n := newSite(t, people)
	want := slices.Repeat(samples, batchRows)
	check(t, n.transact(func() (err error) {
		for i, c := range slices.Backward(want) {
			err = errors.Join(err, n.PushUndo(1, len(want)-i, c))
		}
		return err
	}))
	for range 2 {
		var got []txfile.Change
		check(t, n.PopUndo(func(_ uint64, _ int, c txfile.Change) error {
			got = append(got, c)
			return nil
		}))
		equal(t, got, want)
		want = nil
	}
}

func TestCutShortChangesAreRefused(t *testing.T) {
	stored, err := encode(samples[2])
	check(t, err)
	for n := range stored {
		if _, err := new(decoder).decode(stored[:n]); !errors.Is(err, store.ErrLogDamaged) {
			t.Fatal(n, err)
		}
	}
}

// A backup can hold rows of the log that the original later cuts in other company.
func TestDigestsFollowTheRows(t *testing.T) {
	n := newSite(t, people)
	n.write("INSERT INTO p (id) VALUES (1)")
	digest := func() uint32 {
		check(t, n.conn.Savepoint())
		check(t, n.Cut(n.s, 0))
		txs, err := n.Txs(0)
		check(t, errors.Join(err, n.conn.Undo()))
		equal(t, len(txs), 1)
		return txs[0].Digest
	}
	n.write("UPDATE satchel_log SET tag = 0x12345678")
	alone := digest()
	equal(t, digest(), alone)
	n.write("INSERT INTO p (id) VALUES (2); UPDATE satchel_log SET tag = 77 WHERE id = 2")
	joined := digest()
	equal(t, []uint32{alone >> 16, joined >> 16}, []uint32{0x1234, 0x1234})
	equal(t, joined != alone, true)
}

func TestChangesOutliveSchemaChangesAndRollbacks(t *testing.T) {
	n := newSite(t, people)
	n.write(
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1200) INSERT INTO p (id) SELECT i FROM n")
	tx := n.cut()[0]
	next := int64(1200)
	check(t, n.transact(func() error {
		return n.Changes(tx, true, func(c txfile.Change) error {
			equal(t, c.Key, []any{next})
			next--
			if next%500 == 0 {
				check(t, errors.Join(n.SuspendCapture(n.s.Named("p")), n.conn.Savepoint(), n.conn.Undo()))
			}
			return errors.Join(n.SuspendCapture(n.s.Named("p")), n.exec("DELETE FROM p WHERE id = ?", c.Key[0]))
		})
	}, func() error { return n.InstallCapture(n.s) }))
	n.expect("SELECT count(*) FROM p", "0")
	n.write("INSERT INTO p (id) VALUES (1)")
	equal(t, n.story(), []string{"+p 1 name=NULL x=NULL"})
}

func TestFence(t *testing.T) {
	n := newSite(t, people)
	n.seed(twoPeople + `; CREATE TABLE audit (what); ALTER TABLE c ADD COLUMN own;
		CREATE TRIGGER own AFTER INSERT ON c BEGIN
		  UPDATE OR ABORT p SET x = x + 1; DELETE FROM p WHERE id = 2; INSERT INTO p (id) VALUES (new.id);
		  INSERT INTO satchel_requests (name) VALUES ('again');
		  UPDATE c SET own = 'mine' WHERE id = new.id; INSERT INTO audit VALUES (new.id);
		END`)
	for _, id := range []int{6, 7} {
		check(t, n.transact(func() error {
			fence, err := n.FilterTriggers(n.s, id == 7)
			check(t, errors.Join(err, n.SuspendCapture(n.s.Named("c")), n.SuspendCapture(n.s.Named("p"))))
			check(t, fence.Write(func() error { return n.exec("INSERT INTO c (id) VALUES (?)", id) }))
			check(t, fence.Write(func() error { return n.exec("UPDATE p SET x = ? WHERE id = 1", id) }))
			return errors.Join(fence.Remove(), n.InstallCapture(n.s))
		}))
	}
	n.expect("SELECT * FROM p", "1,ann,7", "2,bob,2")
	n.expect("SELECT id, own FROM c JOIN audit ON id = what", "6,mine", "7,mine")
	equal(t, n.story(), nil)
	check(t, n.exec("INSERT INTO c (id) VALUES (8)"))
	n.expect("SELECT id, x FROM p", "1,8", "8,NULL")
}

func TestUninstall(t *testing.T) {
	n := newSite(t, people)
	check(t, n.transact(n.Uninstall))
	n.write(twoPeople)
	n.expect("SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'", "c", "p")
}

func BenchmarkOneRowTransactions(b *testing.B) {
	n := newSite(b, people)
	check(b, n.app.Savepoint())
	for i := range b.N {
		_, err := n.app.Exec("INSERT INTO satchel_begin VALUES (NULL)")
		check(b, err)
		_, err = n.app.Exec("INSERT INTO p VALUES (?1, 'name' || ?1, 1.5)", i)
		check(b, err)
	}
	check(b, n.app.Release())
	b.ResetTimer()
	txs := n.cut()
	cutting := b.Elapsed()
	check(b, n.transact(func() error {
		for _, tx := range txs {
			if err := n.Changes(tx, false, func(txfile.Change) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	}))
	b.ReportMetric(float64(cutting)/float64(b.N), "cut-ns/op")
}
