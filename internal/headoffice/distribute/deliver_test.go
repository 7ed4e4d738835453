package distribute

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

func downName(node string, incarnation txfile.Incarnation, position txfile.Position) string {
	return mailbox.Name(txfile.Address{Node: node, Incarnation: incarnation, Direction: txfile.Down}, position)
}

func TestWhichUnlistedFilesAreObsolete(t *testing.T) {
	incarnations := []*ledger.Incarnation{{ID: 1}, {ID: 2, Dormant: true}}
	cycle := txfile.Position{Number: 5}
	notice := txfile.Position{}
	for name, want := range map[string]bool{
		downName("ana", 1, cycle):  true,
		downName("ana", 1, notice): true,
		downName("ana", 2, cycle):  true,
		downName("ana", 2, notice): false,
		downName("ana", 3, cycle):  false,
		"down/ana/readme.txt":      false,
	} {
		if got := isObsolete(name, incarnations); got != want {
			t.Errorf("%s: obsolete is %v, want %v", name, got, want)
		}
	}
}

func TestEachNodeWithRefusedFilesHasOneStall(t *testing.T) {
	full := errors.New("no space left")
	refused := map[ledger.WaitingFile]error{}
	for id, node := range map[engine.NodeID]string{1: "bo", 2: "ana"} {
		for _, position := range []txfile.Position{{Number: 6}, {Number: 5}} {
			f := ledger.WaitingFile{Node: id, Cycle: position.Cycle(), Name: downName(node, 1, position)}
			refused[f] = &fs.PathError{Op: "write", Path: "temporary-123", Err: full}
		}
	}
	stalls, first := refusalStalls(refused)
	const cause = "the mailbox does not take its file of cycle 5: no space left"
	want := []ledger.Stall{
		{Node: "ana", Reason: ledger.StallUndelivered, Cause: cause},
		{Node: "bo", Reason: ledger.StallUndelivered, Cause: cause},
	}
	if !slices.Equal(stalls, want) || !errors.Is(first, full) {
		t.Errorf("got %+v, %v; want %+v", stalls, first, want)
	}
}
