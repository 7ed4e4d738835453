package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
)

// savepoint is an open savepoint.
type savepoint struct {
	// name is unique in the transaction. If a queued statement fails before the savepoint is made,
	// a rollback to it then fails too, and cannot reach an earlier one.
	name string
	// writer is the transaction's writer when the savepoint began.
	writer engine.Writer
}

func (tx *transaction) Savepoint() error {
	if err := tx.watch.beforeSavepoint(); err != nil {
		return err
	}
	tx.savepointsMade++
	name := numbered("satchel_", tx.savepointsMade)
	tx.savepoints = append(tx.savepoints, savepoint{name: name, writer: tx.writer})
	tx.session.queue("SAVEPOINT " + name)
	return tx.session.ctx.Err()
}

// popSavepoint forgets the innermost savepoint, and returns it.
func (tx *transaction) popSavepoint() (savepoint, error) {
	last := len(tx.savepoints) - 1
	if last < 0 {
		return savepoint{}, errors.New("no savepoint is open")
	}
	innermost := tx.savepoints[last]
	tx.savepoints = tx.savepoints[:last]
	return innermost, tx.session.ctx.Err()
}

func (tx *transaction) Release() error {
	released, err := tx.popSavepoint()
	if err != nil {
		return err
	}
	tx.session.queue("RELEASE " + released.name)
	tx.watch = tx.watch.afterSavepoint(false)
	return nil
}

func (tx *transaction) Undo() error {
	undone, err := tx.popSavepoint()
	if err != nil {
		return err
	}
	if tx.session.conn.IsClosed() {
		return fmt.Errorf("%w: %w", engine.ErrRolledBack, engine.ErrTransient)
	}
	if err := tx.rollBackTo(undone); err != nil {
		return err
	}
	tx.watch = tx.watch.afterSavepoint(true)
	// The rollback has taken back the writer's settings, so they are made again.
	writer := tx.writer
	tx.writer = undone.writer
	return tx.Attribute(writer)
}

// rollBackTo ends a savepoint, and takes its work back. It makes a round trip only if the transaction has
// failed, or has queued work whose outcome must be known.
func (tx *transaction) rollBackTo(undone savepoint) error {
	s := tx.session
	s.dropQueueIfFailed()
	made := slices.IndexFunc(s.queued, func(stmt boundStatement) bool { return stmt.sql == "SAVEPOINT "+undone.name })
	isWork := func(stmt boundStatement) bool { return !strings.HasPrefix(stmt.sql, "SET LOCAL ") }
	onlySettings := s.conn.TxStatus() == txOpen && !slices.ContainsFunc(s.queued[made+1:], isWork)
	if onlySettings && made >= 0 { // the server has yet to hear of the savepoint
		s.queued = s.queued[:made]
		return nil
	}
	s.queue("ROLLBACK TO "+undone.name, "RELEASE "+undone.name)
	if onlySettings {
		return nil
	}
	return s.flush()
}
