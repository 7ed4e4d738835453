package ledger

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
)

const (
	// deliveriesName names both the counter of deliveries, and the row of satchel_meta that has the latest.
	deliveriesName = "deliveries"
	// maxDeliveries and maxDeliveredNames bound the deliveries that are kept. The last is kept whatever its size.
	maxDeliveries     = 16
	maxDeliveredNames = 1000
)

// DeliveryNumber counts the deliveries that have put files into the mailbox.
type DeliveryNumber int64

// DeliveryStore records which nodes the latest deliveries were for, so that every server can tell those that wait.
type DeliveryStore struct{ db engine.Ledger }

// latestDeliveries has the names of the nodes of each delivery, oldest first.
type latestDeliveries [][]string

// with returns the deliveries with one more, and without the oldest ones that then pass a bound.
func (d latestDeliveries) with(nodes []string) latestDeliveries {
	names := len(nodes)
	first := len(d)
	for first > 0 && len(d)-first+1 < maxDeliveries && names+len(d[first-1]) <= maxDeliveredNames {
		first--
		names += len(d[first])
	}
	return append(d[first:], nodes)
}

// Add records a delivery to the named nodes, if there are any. The caller holds the hub's lock exclusively.
func (s DeliveryStore) Add(nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	latest, err := s.latest()
	if err != nil {
		return err
	}
	if err := MetaStore(s).save(deliveriesName, latest.with(nodes)); err != nil {
		return err
	}
	return CounterStore(s).addQueued(deliveriesName, 1)
}

// After returns the nodes of the deliveries that followed one, and the number of the last. complete is
// false if some of those deliveries are no longer kept, or if the hub has been restored.
func (s DeliveryStore) After(known DeliveryNumber) (nodes []string, last DeliveryNumber, complete bool, err error) {
	count, err := CounterStore(s).Get(deliveriesName)
	if err != nil {
		return nil, 0, false, err
	}
	last = DeliveryNumber(count)
	if last <= known {
		return nil, last, last == known, nil
	}
	latest, err := s.latest()
	if err != nil {
		return nil, 0, false, err
	}
	first := len(latest) - int(last-known)
	if first < 0 {
		return nil, last, false, nil
	}
	return slices.Concat(latest[first:]...), last, true, nil
}

func (s DeliveryStore) latest() (latestDeliveries, error) {
	latest, err := queryFirst[latestDeliveries](s.db, "SELECT data FROM satchel_meta WHERE name = ?", deliveriesName)
	if err != nil || latest == nil {
		return nil, err
	}
	return *latest, nil
}
