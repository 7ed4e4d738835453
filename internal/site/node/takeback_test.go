package node

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
)

var errCannotSuspend = errors.New("capture cannot be suspended")

// capturingDB is a database that fails to suspend capture. Any write to it panics.
type capturingDB struct{ store.DB }

func (capturingDB) LocalTable(t *schema.Table) (*schema.Table, []int, error) { return t, nil, nil }
func (capturingDB) SuspendCapture(*schema.Table) error                       { return errCannotSuspend }

type noTriggers struct{ store.TriggerFilter }

func (noTriggers) Triggered(*schema.Table) bool { return false }

// If taking back went on, its writes would be logged as the application's.
func TestUndoStopsIfCaptureCannotBeSuspended(t *testing.T) {
	n := &Node{db: capturingDB{}, schema: &schema.NodeSchema{Tables: []*schema.Table{itemsTable()}}}
	p := newPostComms(t.Context(), n, newExclusions())
	p.writer = &writer{node: n, db: n.db, filter: noTriggers{}}
	if err := p.undo(1, 1, 1, item("a", "nail", nil)); !errors.Is(err, errCannotSuspend) {
		t.Errorf("got %v, want %v", err, errCannotSuspend)
	}
}
