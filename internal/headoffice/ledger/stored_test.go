package ledger

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/testing/storedtest"
	"github.com/satchel/satchel/txfile"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "ledger.State", State{})
	storedtest.Check(t, "ledger.Node", Node{})
	storedtest.Check(t, "ledger.Incarnation", Incarnation{})
	storedtest.Check(t, "ledger.Cycle", CycleRecord{})
	storedtest.Check(t, "ledger.Notice", Notice{})
	storedtest.Check(t, "ledger.Reject", Reject{})
	storedtest.Check(t, "ledger.Conflict", Conflict{})
	storedtest.Check(t, "ledger.newKey", storedNewKey{})
	storedtest.Check(t, "plan.Plan", plan.Plan{})
	storedtest.CheckNew(t, Stall{})
}

// TestStoredNumbers pins the constants that are stored or sent by their values.
func TestStoredNumbers(t *testing.T) {
	got := fmt.Sprintf("%d %d %d %d %d %d",
		[]txfile.Op{
			txfile.Begin, txfile.Insert, txfile.Update, txfile.Delete, txfile.Copy, txfile.Request, txfile.Report,
		},
		[]txfile.Direction{txfile.Up, txfile.Down},
		[]rules.Accept{rules.Insert, rules.Update, rules.Delete},
		[]value.Affinity{value.None, value.Text, value.Numeric, value.Integer, value.Real},
		[]protocol.Compare{protocol.Overwrite, protocol.Count, protocol.Repair},
		[]engine.Mask{engine.Bit(0), engine.Bit(5), engine.Bit(64)})
	if want := "[0 1 2 3 4 5 6] [1 2] [1 2 4] [0 1 2 3 4] [0 1 2] [1 32 2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
