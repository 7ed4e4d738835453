package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// receiverPause is the time between two queries of a standby's WAL receiver.
const receiverPause = 300 * time.Millisecond

var _ engine.Standby = (*database)(nil)

// Following goes by the process id of the WAL receiver, which may be all that a role can see of it.
// A receiver that cannot reach its primary soon ends, so the same process twice is in touch.
func (db *database) Following(ctx context.Context) (bool, error) {
	const query = `SELECT coalesce(max(pid), 0) FROM pg_stat_wal_receiver
		WHERE coalesce(status, 'streaming') = 'streaming'`
	first, err := db.queryRowAlone(ctx, query)
	if err != nil {
		return false, err
	}
	if asInt(first[0]) == 0 {
		return false, nil
	}
	time.Sleep(receiverPause)
	second, err := db.queryRowAlone(ctx, query)
	if err != nil {
		return false, err
	}
	return asInt(first[0]) == asInt(second[0]), nil
}

// Recovering reports whether the server is a standby.
func (db *database) Recovering(ctx context.Context) (bool, error) {
	row, err := db.queryRowAlone(ctx, "SELECT pg_is_in_recovery()")
	if err != nil {
		return false, err
	}
	return asBool(row[0]), nil
}

// Promote ends recovery, once the standby has replayed all that it has received.
func (db *database) Promote(ctx context.Context) error {
	recovering, err := db.Recovering(ctx)
	if err != nil {
		return err
	}
	if !recovering {
		return nil
	}
	row, err := db.queryRowAlone(ctx, "SELECT pg_promote(true, 600)")
	switch {
	case sqlState(err) == insufficientPrivilege:
		return errors.New("the hub's role may not call pg_promote(); " +
			"run `pg_ctl promote` on the standby, and then this again")
	case err != nil:
		return fmt.Errorf("promote the standby: %w", err)
	case !asBool(row[0]):
		return errors.New("the standby is still replaying its log; run this again once it accepts writes")
	}
	db.txPool.Reset()
	db.lockPool.Reset()
	return nil
}

// Origin is the id of satchel_meta. A restore gives every table a new id,
// where a standby has its primary's.
func (tx *transaction) Origin() (string, error) {
	row, err := tx.session.row("SELECT $1::regclass::oid::text", tx.db.ownName("satchel_meta"))
	if err != nil {
		return "", err
	}
	return asText(row[0]), nil
}
