package postgres

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
)

func (tx *transaction) Savepoint() error {
	if err := tx.watch.beforeSavepoint(); err != nil {
		return err
	}
	tx.savepoints = append(tx.savepoints, tx.writer)
	tx.session.queue("SAVEPOINT satchel")
	return tx.session.ctx.Err()
}

// popSavepoint forgets the innermost savepoint, and returns the writer when it began.
func (tx *transaction) popSavepoint() (writer engine.Writer, err error) {
	last := len(tx.savepoints) - 1
	if last < 0 {
		return writer, errors.New("no savepoint is open")
	}
	writer = tx.savepoints[last]
	tx.savepoints = tx.savepoints[:last]
	return writer, tx.session.ctx.Err()
}

func (tx *transaction) Release() error {
	if _, err := tx.popSavepoint(); err != nil {
		return err
	}
	tx.session.queue("RELEASE satchel")
	tx.watch = tx.watch.afterSavepoint(false)
	return nil
}

func (tx *transaction) Undo() error {
	earlier, err := tx.popSavepoint()
	if err != nil {
		return err
	}
	if tx.session.conn.IsClosed() {
		return fmt.Errorf("%w: %w", engine.ErrRolledBack, engine.ErrTransient)
	}
	tx.session.dropQueueIfFailed()
	if err := tx.session.exec("ROLLBACK TO satchel", "RELEASE satchel"); err != nil {
		return err
	}
	tx.watch = tx.watch.afterSavepoint(true)
	// The rollback has taken back the writer's settings, so they are made again.
	writer := tx.writer
	tx.writer = earlier
	return tx.Attribute(writer)
}
