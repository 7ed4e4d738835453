package ledger

import (
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestNoReusedKeyIsForgottenForRoom(t *testing.T) {
	var lost, restored State
	lost.RecordEndedKey(1, 1000)
	for cycle := txfile.Cycle(1); cycle <= 200; cycle++ {
		key := int64(cycle) * 10
		lost.RecordInsertedKeys(KeyRun{Table: 1, First: key, Last: key, From: cycle, To: cycle})
	}
	restored.Cycle = 5
	restored.addLostReuse(Used{Reused: lost.Reused})
	if len(restored.Reused) != maxKeyRuns {
		t.Errorf("there are %d runs", len(restored.Reused))
	}
	for key, want := range map[int64]txfile.Cycle{60: 1, 990: 99, 995: 0, 1000: 100, 1010: 0} {
		if got := restored.Reused.LostSince(1, key, 5); got != want {
			t.Errorf("key %d was reused in cycle %d, want %d", key, got, want)
		}
	}
	if got := restored.Reused.LostSince(1, 990, 7); got != 0 {
		t.Errorf("work of the new epoch has seen cycle %d", got)
	}
}
