package office

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/storedtest"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "hub.Failures", Failures{})
	storedtest.CheckNew(t, cycleMark{})
}
