package protocol

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/storedtest"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "protocol.Up", Up{})
	storedtest.Check(t, "protocol.Down", Down{})
	storedtest.Check(t, "protocol.Report", Report{})
	storedtest.CheckAdditions(t, "protocol.Down", Down{})
}
