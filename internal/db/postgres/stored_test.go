package postgres

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/storedtest"
)

func TestStoredNames(t *testing.T) {
	storedtest.Check(t, "postgres.survey", tableState{})
}
