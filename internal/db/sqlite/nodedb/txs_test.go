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
	{
		Op: txfile.Update, Table: 1, Key: []any{int64(math.MinInt64)}, Columns: []txfile.ColumnID{2, 65535},
		Old: []any{math.Inf(-1), ""}, New: []any{nil, "\xff\x00"},
	},
}

func TestAppend(t *testing.T) {
	n := newTestNode(t, people)
	for _, changes := range [][]txfile.Change{nil, samples, samples} {
		check(t, n.transact(func() error {
			return n.Append(n.s, 3, func(add func(txfile.Change) error) error {
				for _, c := range changes {
					check(t, add(c))
				}
				return nil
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
	n := newTestNode(t, people)
	want := slices.Repeat(samples, maxBatchRows)
	check(t, n.transact(func() error {
		for i, c := range slices.Backward(want) {
			check(t, n.PushUndo(1, len(want)-i, c))
		}
		return nil
	}))
	for range 2 {
		var got []txfile.Change
		check(t, n.PopUndo(func(_ txfile.TxNumber, _ int, c txfile.Change) error {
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

// A backup can hold rows of the log that the original later cuts together with newer rows.
func TestDigestsFollowTheRows(t *testing.T) {
	n := newTestNode(t, people)
	n.write("INSERT INTO p (id) VALUES (1)")
	digest := func() uint32 {
		check(t, n.conn.Savepoint())
		check(t, n.Cut(n.s, 0))
		txs, err := n.Txs(0)
		check(t, err)
		check(t, n.conn.Undo())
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
	n := newTestNode(t, people)
	n.write(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1200)
		INSERT INTO p (id) SELECT i FROM n`)
	tx := n.cut()[0]
	next := int64(1200)
	deleteRow := func(c txfile.Change) error {
		equal(t, c.Key, []any{next})
		next--
		check(t, n.SuspendCapture(n.s.Named("p")))
		if next%500 == 0 {
			check(t, n.conn.Savepoint())
			check(t, n.conn.Undo())
		}
		return n.exec("DELETE FROM p WHERE id = ?", c.Key[0])
	}
	check(t, n.transact(func() error {
		check(t, n.Changes(tx, true, deleteRow))
		return n.InstallCapture(n.s)
	}))
	n.expect("SELECT count(*) FROM p", "0")
	n.write("INSERT INTO p (id) VALUES (1)")
	equal(t, n.cutAndFormat(), []string{"+p 1 name=NULL x=NULL"})
}

func BenchmarkOneRowTransactions(b *testing.B) {
	n := newTestNode(b, people)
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
