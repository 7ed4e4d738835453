package distribute

import (
	"context"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Seeds is the old way to fill new nodes. Use Begin.
type Seeds struct {
	Incarnations []*ledger.Incarnation
	Fill         func(header txfile.Header, control protocol.Down, rows func(each func(txfile.Change) error) error) error
	Wait         func() error
	Raised       map[string][]protocol.Raised
}

func runWithSeeds(ctx context.Context, c Config) (*ledger.CycleRecord, error) {
	d, err := Begin(ctx, c, c.Seeds.Incarnations)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	for _, seed := range d.Seeds() {
		if err := c.Seeds.Fill(seed.Header, seed.Control, seed.EachRow); err != nil {
			return nil, err
		}
	}
	if err := c.Seeds.Wait(); err != nil {
		return nil, err
	}
	record, err := d.Commit()
	c.Seeds.Raised = d.RisingBlocks()
	return record, err
}

// RemoveLitter is RemoveGarbage.
var RemoveLitter = RemoveGarbage
