package apply

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestAnUnreadableTransactionIsNotTakenForOrdinaryWork(t *testing.T) {
	unreadable := errors.New("the disk has failed")
	tx := &Transaction{Stream: func(yield func([]txfile.Change, error) bool) { yield(nil, unreadable) }}
	if report, err := firstReport(tx); report != nil || !errors.Is(err, unreadable) {
		t.Errorf("got %v and %v, want the error of reading", report, err)
	}
}
