package nodedb

import (
	"time"

	"github.com/satchel/satchel/txfile"
)

// pause is a time between two statements of the open transaction. It may hide a commit.
type pause struct {
	length time.Duration
	// next is the lowest id that a change after it may have.
	next int64
}

// elapsed returns the time between two rows of the log, given their tags.
func elapsed(earlier, later int64) time.Duration {
	return time.Duration(int32(later>>32)-int32(earlier>>32)) * time.Millisecond
}

// notePause records the time that has passed before the current row, if it is long enough to matter.
func (c *cutter) notePause(length time.Duration) error {
	if c.declared {
		return nil
	}
	return c.addPause(length)
}

// addPause is notePause, also within a transaction whose start is declared.
func (c *cutter) addPause(length time.Duration) error {
	if length < txfile.ShortestPause {
		return nil
	}
	// No change may be moved from one side of a pause to the other.
	if err := c.order.flush(); err != nil {
		return err
	}
	if c.writer.tx.Changes > 0 {
		c.pauses = append(c.pauses, pause{length: length, next: c.writer.lastID + 1})
	}
	return nil
}

// storePauses marks the changes of the open transaction that follow a pause. It leaves out the pauses
// that are longer than unseen (see Mark), since a watch would have seen a commit in those.
func (c *cutter) storePauses(unseen time.Duration) error {
	for _, p := range c.pauses {
		if unseen != 0 && p.length > unseen {
			continue
		}
		setPause := func(change *txfile.Change) { change.Pause = max(change.Pause, txfile.PauseOf(p.length)) }
		if err := c.writer.edit(p.next, c.writer.lastID, setPause); err != nil {
			return err
		}
	}
	c.pauses = c.pauses[:0]
	return nil
}
