package postgres

import (
	"github.com/satchel/satchel/internal/db/engine"
)

// Observe finds the entries of write by their writer, and by numbers of logSequence that are
// higher than one which it takes first.
func (tx *transaction) Observe(c []engine.Captured, write func() error, each func(int, engine.Entry)) error {
	row, err := tx.session.row("SELECT nextval($1::regclass)", tx.db.ownName(logSequence))
	if err != nil {
		return err
	}
	start := asInt(row[0])
	if err := write(); err != nil {
		return err
	}
	for i, captured := range c {
		stmt, test, err := tx.keysFilter(captured)
		if err != nil {
			return err
		}
		if len(captured.Keys) == 0 {
			stmt.byIndex = true
			test = isTriggeredInsert
		}
		test += " AND l.seq > " + stmt.addBinary(start)
		test += " AND l.writer = " + stmt.addBinary(int64(tx.writer.Node))
		err = tx.readLog(captured, stmt, test, func(e engine.Entry) error {
			each(i, e)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
