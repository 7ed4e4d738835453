package office

import (
	"context"
	"sync"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms/server"
)

// changeReader tells a server which of the nodes that wait there need attention. It reads the ledger,
// so it also sees what other processes have done.
type changeReader struct {
	lookUp func(context.Context, func(*view) error) error

	mutex sync.Mutex
	last  changeCounts
}

// changeCounts is how far a changeReader has read.
type changeCounts struct {
	delivery ledger.DeliveryNumber
	registry int64
}

// read returns the changes since its last result. It fails at a fenced hub.
func (r *changeReader) read(ctx context.Context) (changes server.Changes, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var counts changeCounts
	err = r.lookUp(ctx, func(v *view) (err error) {
		changes, counts, err = v.changesAfter(r.last)
		return err
	})
	if err != nil {
		return server.Changes{}, err
	}
	r.last = counts
	return changes, nil
}

func (v *view) changesAfter(known changeCounts) (changes server.Changes, counts changeCounts, err error) {
	if err := checkFence(v.state); err != nil {
		return changes, counts, err
	}
	var complete bool
	changes.Nodes, counts.delivery, complete, err = v.ledger.Deliveries().After(known.delivery)
	if err != nil {
		return changes, counts, err
	}
	changes.All = !complete
	counts.registry, err = v.ledger.Counters().Get(ledger.RegistryCounter)
	if err != nil || counts.registry == known.registry {
		return changes, counts, err
	}
	restricted, err := v.ledger.Nodes().Restricted()
	for _, n := range restricted {
		changes.Nodes = append(changes.Nodes, n.Name)
	}
	return changes, counts, err
}
