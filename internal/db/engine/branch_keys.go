package engine

import (
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/sequence"
)

// BranchKeys is the part of a Branch that has the keys which the hub above has leased. The branch's nodes and its own
// applications all take their keys from those.
type BranchKeys interface {
	// FreeKeys returns a table's keys that are neither used nor taken, lowest first.
	FreeKeys(t *schema.Table) ([]sequence.Block, error)
	// TakeKeys takes the first keys of a block that FreeKeys has returned. The branch's applications continue above
	// them.
	TakeKeys(t *schema.Table, keys sequence.Block) error
}
