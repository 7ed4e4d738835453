package nodedb

import (
	"time"

	"github.com/satchel/satchel/txfile"
)

// pause is a time between two statements of the open transaction.
type pause struct {
	length time.Duration
	// next is the lowest id that a change after it may have.
	next int64
}

// elapsed returns the time between two rows of the log, given their tags.
func elapsed(earlier, later int64) time.Duration {
	return time.Duration(int32(later>>32)-int32(earlier>>32)) * time.Millisecond
}

// notePause takes the time that has passed before a row of the open transaction.
func (c *cutter) notePause(length time.Duration) error {
	if length < txfile.ShortestPause || c.declared {
		return nil
	}
	// No change may be moved from one side of a pause to the other.
	if err := c.order.flush(); err != nil {
		return err
	}
	if c.w.tx.Changes > 0 {
		c.pauses = append(c.pauses, pause{length: length, next: c.w.id + 1})
	}
	return nil
}

// storePauses marks the changes of the open transaction that follow a pause, unless
// the pause is too long to hide a commit. See Mark for unseen.
func (c *cutter) storePauses(unseen time.Duration) error {
	for _, p := range c.pauses {
		if unseen != 0 && p.length > unseen {
			continue
		}
		mark := func(change *txfile.Change) { change.Pause = max(change.Pause, txfile.PauseOf(p.length)) }
		if err := c.w.amend(p.next, c.w.id, mark); err != nil {
			return err
		}
	}
	c.pauses = c.pauses[:0]
	return nil
}
