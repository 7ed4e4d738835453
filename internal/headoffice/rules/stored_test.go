package rules

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/storedtest"
)

// Digest hashes these as JSON, and the hub stores the result.
func TestStoredNames(t *testing.T) {
	for _, part := range []any{List{}, Table{}, Request{}} {
		storedtest.CheckNew(t, part)
	}
}
