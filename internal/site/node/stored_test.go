package node

import (
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/testing/storedtest"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "node.state", state{})
	storedtest.Check(t, "schema.Node", schema.NodeSchema{})
}

// TestStoredNumbers pins the constants that are stored by their values.
func TestStoredNumbers(t *testing.T) {
	got := []store.TxState{store.TxLive, store.TxRedone, store.TxOut, store.TxReport}
	if want := []store.TxState{0, 1, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("the states of a transaction are %v, want %v", got, want)
	}
}
