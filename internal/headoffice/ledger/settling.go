package ledger

import "strings"

// Settling a node's rejects takes several commits. From the first until the last,
// a counter with this prefix says so, in case the process dies.
const settling = "settling "

// BeginSettling records that rejects of a node may be held behind a closed one.
func (l Ledger) BeginSettling(node string) error {
	_, err := l.Count(settling+node, 1)
	return err
}

// EndSettling records that none is.
func (l Ledger) EndSettling(node string) error {
	return l.Tx.Post("DELETE FROM satchel_counters WHERE name = ?", settling+node)
}

// Settling returns the nodes for which that has begun and not ended.
func (l Ledger) Settling() ([]string, error) {
	names, err := l.texts("SELECT name FROM satchel_counters WHERE name LIKE ? ORDER BY name", settling+"%")
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, settling)
	}
	return names, err
}
