package apply

import (
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/txfile"
)

func TestWhichEditsATransactionWasWrittenOnTopOf(t *testing.T) {
	const node, own, copied = 7, 1, 2
	w := &nodeWork{
		incarnations: []*ledger.Incarnation{{ID: own}, {ID: copied}},
		// The node got the verdict on transaction 2 before the base below, and that on 3 after it.
		rejectUntil: map[depend.Mark]txfile.Cycle{{Incarnation: own, Tx: 2}: 20, {Incarnation: own, Tx: 3}: 21},
	}
	a := &attempt{work: w, node: &ledger.Node{ID: node}}
	tx := &Transaction{writer: depend.Writer{
		Incarnation: own, Tx: 10, Base: 20, Out: []txfile.TxNumber{7}, Parted: map[uint64]txfile.TxNumber{copied: 5},
	}}
	by := func(incarnation uint64, first txfile.TxNumber, count int, flags engine.Stamp) engine.Writer {
		return engine.Writer{Node: node, Stamp: history.NewStamp(incarnation, first, count) | flags}
	}
	for _, row := range []struct {
		name   string
		writer engine.Writer
		want   visibility
	}{
		{"the hub's application", engine.Writer{}, unseen},
		{"the node, without a stamp", engine.Writer{Node: node}, unsure},
		{"the transaction itself", by(own, 10, 1, 0), seen},
		{"an earlier transaction", by(own, 9, 1, 0), seen},
		{"a later transaction", by(own, 11, 1, 0), unseen},
		{"an earlier request", by(own, 9, 1, history.Requested), unsure},
		{"a transaction that was out", by(own, 7, 1, 0), unseen},
		{"a group with a transaction that was out", by(own, 6, 3, 0), unsure},
		{"a reject that the node had undone", by(own, 2, 1, history.Retried), unseen},
		{"a reject that was still pending", by(own, 3, 1, history.Retried), seen},
		{"such a reject, corrected", by(own, 3, 1, history.Retried|history.Corrected), seenInPart},
		{"a copy, before they parted", by(copied, 4, 1, 0), seen},
		{"a copy, after they parted", by(copied, 5, 1, 0), unseen},
		{"a copy's group in which they parted", by(copied, 4, 2, 0), unsure},
	} {
		if got := a.visibilityOf(tx, row.writer); got != row.want {
			t.Errorf("%s: got visibility %d, want %d", row.name, got, row.want)
		}
	}
}
