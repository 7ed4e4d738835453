package ledger

import "github.com/satchel/satchel/internal/db/engine"

// CounterStore holds named integers.
type CounterStore struct{ db engine.Ledger }

// Add adds to a counter, which starts at 0, and returns its new value. The
// counter stays locked until the transaction ends.
func (s CounterStore) Add(name string, by int64) (int64, error) {
	return queryInt(s.db, `INSERT INTO satchel_counters (name, n) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET n = satchel_counters.n + excluded.n RETURNING n`, name, by)
}

// Get returns the value of a counter.
func (s CounterStore) Get(name string) (int64, error) {
	return queryInt(s.db, "SELECT n FROM satchel_counters WHERE name = ?", name)
}

// RegistryCounter is the counter that rises whenever a node or a parameter changes, so
// that the lists run again.
const RegistryCounter = "registry"

// NodeCounter is the counter of the nodes ever added.
const NodeCounter = "nodes"

// addQueued is Add for a caller that does not need the new value.
func (s CounterStore) addQueued(counter string, weight int64) error {
	return s.db.ExecQueued(`INSERT INTO satchel_counters (name, n) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET n = satchel_counters.n + excluded.n`, counter, weight)
}
