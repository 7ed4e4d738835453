package hubdb

import (
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/value"
)

// SQLite journals a transaction's savepoints either in memory, where the
// journal has no bound and every statement walks it, or in a file, at several
// system calls a statement. A transaction starts in memory, and gives up its
// savepoints if their journal may have grown large. Should one of those be
// needed after all, the whole transaction ends, and the next, in which the
// caller does the work again, uses a file.
const (
	journalBudget = 8 << 20
	// writeCost is what one write may add to the journal, besides its values.
	writeCost = 4 << 10
)

type savepoints struct {
	// open counts the caller's savepoints.
	open int
	// lost counts the outermost open savepoints that SQLite no longer has.
	lost int
	// journal estimates the bytes that SQLite holds for the savepoints that are not lost.
	journal int
	// spilled is set if the journal is a file.
	spilled bool
}

var errNoSavepoint = errors.New("there is no savepoint to end")

func (tx *transaction) Savepoint() error {
	if err := tx.usable(); err != nil {
		return err
	}
	if err := tx.suspendTriggers(); err != nil {
		return err
	}
	if err := tx.indexLogs(); err != nil {
		return err
	}
	if err := tx.conn.Savepoint(); err != nil {
		return err
	}
	s := &tx.savepoints
	if s.open == s.lost {
		s.journal = 0
	}
	s.open++
	return nil
}

func (tx *transaction) Release() error {
	lost, err := tx.leaveSavepoint()
	if err != nil {
		return err
	}
	if tx.watch != nil {
		tx.watch.depth = min(tx.watch.depth, tx.savepoints.open)
	}
	if lost {
		return nil
	}
	return tx.conn.Release()
}

func (tx *transaction) Undo() error {
	lost, err := tx.leaveSavepoint()
	if err != nil {
		return err
	}
	// Once triggers are suspended, each undo makes SQLite read the schema again. So only
	// a run of writes with no undo in it counts towards a suspension.
	clear(tx.bulk.writes)
	if lost {
		tx.db.spill.Store(true)
		tx.conn.Rollback()
	}
	if err := tx.conn.Undo(); err != nil {
		return err
	}
	if err := tx.rewindCursors(); err != nil {
		return err
	}
	return tx.rewindWatch()
}

func (tx *transaction) leaveSavepoint() (lost bool, err error) {
	s := &tx.savepoints
	if err := tx.usable(); err != nil {
		return false, err
	}
	if s.open == 0 {
		return false, errNoSavepoint
	}
	lost = s.open == s.lost
	s.open--
	s.lost = min(s.lost, s.open)
	return lost, nil
}

// estimateJournal adds coming writes to the estimate, and gives up the savepoints if it is over budget.
func (tx *transaction) estimateJournal(writes []engine.Write) error {
	s := &tx.savepoints
	if s.spilled || s.open == s.lost {
		return nil
	}
	for i := range writes {
		s.journal += writeCost + value.Size(writes[i].Values)
	}
	for ; s.journal > journalBudget && s.lost < s.open; s.lost++ {
		if err := tx.conn.Release(); err != nil {
			return err
		}
	}
	return nil
}
