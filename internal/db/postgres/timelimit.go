package postgres

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// longestStatement bounds the user's SQL that a node's work sets off, since the node's data may
// send that into an endless loop. It is a variable for the sake of tests.
var longestStatement = 30 * time.Second

// withTimeLimit runs a round trip under longestStatement, if the transaction works for a node.
// A statement_timeout in the URL takes the place of that limit.
func (tx *transaction) withTimeLimit(roundTrip func() error) error {
	if !tx.session.waits.yielding || slices.Contains(tx.db.settingsInURL, "statement_timeout") {
		return roundTrip()
	}
	tx.session.queue(numbered("SET LOCAL statement_timeout = ", longestStatement.Milliseconds()))
	began := time.Now()
	err := roundTrip()
	if sqlState(err) == queryCanceled && time.Since(began) >= longestStatement {
		detail := fmt.Sprintf("a statement was stopped after %v, with its triggers", longestStatement)
		return &engine.Refusal{Detail: detail}
	}
	if tx.session.conn.TxStatus() == txOpen { // else the rollback undoes the setting
		tx.session.queue("SET LOCAL statement_timeout = 0")
	}
	return err
}

// maxIdleOverruns bounds how often idleLimit doubles.
const maxIdleOverruns = 8

// idleLimit is how long a transaction that may lock the applications' rows can stand idle,
// before the server ends it. That is longer than a lease, so that the lock's next holder finds the
// transaction and knows of the work left. It doubles with each overrun, so that slow work gets through.
func (db *database) idleLimit() time.Duration {
	return lease * 8 / 5 << min(db.idleOverruns.Load(), maxIdleOverruns)
}

// idleLimitSQL returns the statement that sets idleLimit, unless the URL has set another limit.
func (db *database) idleLimitSQL() string {
	return fmt.Sprintf("SELECT set_config(name, '%d', true) "+
		"FROM CAST('idle_in_transaction_session_timeout' AS text) name WHERE current_setting(name) = '0'",
		db.idleLimit().Milliseconds())
}

// noteIdleness notes whether a transaction has passed idleLimit. It comes before each round trip.
func (s *session) noteIdleness() {
	if db := s.waits.db; time.Since(s.waits.sentAt) > db.idleLimit() {
		db.idledTooLong.Store(true)
	}
}

// adjustIdleLimit doubles idleLimit if a transaction has passed it since the last call, and else resets it.
func (db *database) adjustIdleLimit() {
	overran := db.idledTooLong.Swap(false)
	if overran {
		db.idleOverruns.Add(1)
	} else {
		db.idleOverruns.Store(0)
	}
}
