package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// askRow returns the row of a query, outside any transaction.
func (db *database) askRow(ctx context.Context, sql string) (row []any, err error) {
	s, err := connect(ctx, db.asking, 0, func(s *session) (err error) {
		row, err = s.row(sql)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.close()
	return row, nil
}

// receiverPause is the time between two looks at a standby's WAL receiver.
const receiverPause = 300 * time.Millisecond

// Following makes the database an engine.Standby. A role may see of the receiver only its
// process. One that cannot reach its primary soon ends, so the same process twice is in touch.
func (db *database) Following(ctx context.Context) (bool, error) {
	const sql = "SELECT coalesce(max(pid), 0) FROM pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming'"
	first, err := db.askRow(ctx, sql)
	if err != nil || integer(first[0]) == 0 {
		return false, err
	}
	time.Sleep(receiverPause)
	second, err := db.askRow(ctx, sql)
	if err != nil {
		return false, err
	}
	return integer(first[0]) == integer(second[0]), nil
}

// Recovering reports whether the server is a standby.
func (db *database) Recovering(ctx context.Context) (bool, error) {
	row, err := db.askRow(ctx, "SELECT pg_is_in_recovery()")
	return err == nil && flag(row[0]), err
}

// Promote ends recovery, once the standby has replayed all that it has received.
func (db *database) Promote(ctx context.Context) error {
	recovering, err := db.Recovering(ctx)
	if err != nil || !recovering {
		return err
	}
	row, err := db.askRow(ctx, "SELECT pg_promote(true, 600)")
	switch {
	case code(err) == insufficientPrivilege:
		return errors.New("the hub's role may not call pg_promote(); run `pg_ctl promote` on the standby, and then this again")
	case err != nil:
		return fmt.Errorf("promote the standby: %w", err)
	case !flag(row[0]):
		return errors.New("the standby is still replaying its log; run this again once it accepts writes")
	}
	db.work.Reset()
	db.locking.Reset()
	return nil
}

// Origin is the id of satchel_meta. A restore gives every table a new id,
// where a standby has its primary's.
func (tx *transaction) Origin() (string, error) {
	row, err := tx.row("SELECT $1::regclass::oid::text", tx.db.own("satchel_meta"))
	if err != nil {
		return "", err
	}
	return text(row[0]), nil
}
