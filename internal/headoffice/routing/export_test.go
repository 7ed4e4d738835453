package routing

import (
	"testing"

	"github.com/satchel/satchel/internal/system/spool"
)

// ShrinkLimits has a few rows fill chunks, caches and temporary files, until the test ends.
func ShrinkLimits(t *testing.T) {
	usual := chunkRows
	chunkRows = 1
	spool.SetBufferSize(100)
	t.Cleanup(func() {
		chunkRows = usual
		spool.SetBufferSize(0)
	})
}
