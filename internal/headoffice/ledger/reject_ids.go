package ledger

import (
	"fmt"

	"github.com/satchel/satchel/txfile"
)

// RejectIDs hands out the ids of the rejects that one database transaction adds, and sums up their weights. Taking
// the first id locks the counter, so the rest need be counted only once, by Save.
type RejectIDs struct {
	first, last int64
	// stored has, by counter, the weights from before the transaction.
	stored map[string]int64
	// added has, by counter, the weights that the transaction adds.
	added map[string]int64
}

const rejectCounter = "rejects"

// The weight of a reject is rejectWeight, its record's bytes, and for each change
// changeWeight and the size of its values.
const (
	rejectWeight = 8 << 10
	changeWeight = 128
)

// weightCounter names the sum of the weights of the rejects under one key of a node.
func weightCounter(node string, incarnation uint64) string {
	return fmt.Sprintf("rejected %08x %s", KeyID(txfile.Incarnation(incarnation)), node)
}

// Weight returns the total weight of the open and held rejects under an incarnation's key.
func (ids *RejectIDs) Weight(l Ledger, node string, incarnation txfile.Incarnation) (int64, error) {
	counter := weightCounter(node, uint64(incarnation))
	if _, known := ids.stored[counter]; !known {
		stored, err := l.Counters().Get(counter)
		if err != nil {
			return 0, err
		}
		if ids.stored == nil {
			ids.stored = map[string]int64{}
		}
		ids.stored[counter] = stored
	}
	return ids.stored[counter] + ids.added[counter], nil
}

func (ids *RejectIDs) next(counters CounterStore) (int64, error) {
	if ids.first != 0 {
		ids.last++
		return ids.last, nil
	}
	first, err := counters.Add(rejectCounter, 1)
	ids.first, ids.last = first, first
	return first, err
}

// Save stores the counters. It must be called once, just before the commit.
func (ids *RejectIDs) Save(l Ledger) (err error) {
	for counter, weight := range ids.added {
		if err := l.Counters().addQueued(counter, weight); err != nil {
			return err
		}
	}
	if ids.last > ids.first {
		_, err = l.Counters().Add(rejectCounter, ids.last-ids.first)
	}
	return err
}
