package ledger

import "time"

// SetCycleDuration replaces that of a stored cycle.
func (l Ledger) SetCycleDuration(number uint64, took time.Duration) error {
	c, err := l.Cycle(number)
	if err != nil || c == nil {
		return err
	}
	c.Duration = took
	return l.Tx.Post("UPDATE satchel_cycles SET data = ? WHERE number = ?", encode(c), number)
}
