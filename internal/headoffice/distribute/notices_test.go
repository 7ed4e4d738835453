package distribute

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

func TestResultsThatDoNotFitWaitForTheNextFile(t *testing.T) {
	batch := newNoticeBatch(&ledger.Node{LastNotice: 5}, &ledger.Incarnation{})
	large := protocol.Notice{Result: &protocol.Result{Result: strings.Repeat("x", maxNoticeBytes/4)}}
	newKey := protocol.Notice{Renumbered: &protocol.Renumbered{}}
	batch.add(ledger.Notice{ID: 1, Notice: large})
	batch.add(ledger.Notice{ID: 2, Notice: large})
	batch.add(ledger.Notice{ID: 3, Notice: large})
	batch.add(ledger.Notice{ID: 4, Notice: newKey, Cycle: 9})
	batch.add(ledger.Notice{ID: 5, RejectID: 7})
	if batch.through != 2 {
		t.Errorf("the next file starts after notice %d, want 2", batch.through)
	}
	if len(batch.notices) != 3 || batch.notices[2].Renumbered == nil || batch.notices[2].Renumbered.Until != 9 {
		t.Errorf("the batch has %d notices, want two results and then the new key with its cycle", len(batch.notices))
	}
	if !slices.Equal(batch.rejectIDs, []int64{7}) {
		t.Errorf("the rejects are %v, want 7", batch.rejectIDs)
	}
}

func TestAnIncarnationIsToldOnlyOfItsOwnHistory(t *testing.T) {
	// Incarnation 2 is a copy of incarnation 1, from before transaction 5.
	node := &ledger.Node{ForkPoints: map[uint64]map[uint64]txfile.TxNumber{2: {1: 5}}}
	for about, want := range map[depend.Mark]int{
		{Incarnation: 1, Tx: 4}: 1,
		{Incarnation: 1, Tx: 5}: 0,
		{Incarnation: 2, Tx: 8}: 1,
		{Incarnation: 2, Tx: 9}: 0,
	} {
		batch := newNoticeBatch(node, &ledger.Incarnation{ID: 2, Txs: 8})
		batch.add(ledger.Notice{Notice: protocol.Notice{Result: &protocol.Result{}}, About: &about})
		if len(batch.notices) != want {
			t.Errorf("it gets %d notices about %+v, want %d", len(batch.notices), about, want)
		}
	}
}
