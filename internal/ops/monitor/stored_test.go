package monitor

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/storedtest"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "monitor.book", outbox{})
}
