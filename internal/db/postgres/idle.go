package postgres

import (
	"fmt"
	"time"
)

// idleLimit is how long a transaction that may lock the applications' rows can stand idle,
// before the server ends it. That is longer than a lease, so that a successor finds it and
// knows of the work left. It doubles with each overrun, so that slow work gets through.
func (db *database) idleLimit() time.Duration {
	return lease * 8 / 5 << min(db.overruns.Load(), mostOverruns)
}

// limitIdleness returns the statement that sets idleLimit, unless the URL has set another.
func (db *database) limitIdleness() string {
	return fmt.Sprintf("SELECT set_config(name, '%d', true) "+
		"FROM CAST('idle_in_transaction_session_timeout' AS text) name WHERE current_setting(name) = '0'",
		db.idleLimit().Milliseconds())
}

// noteIdleness comes before each round trip of a transaction.
func (s *session) noteIdleness() {
	if db := s.waits.db; time.Since(s.waits.sent) > db.idleLimit() {
		db.overran.Store(true)
	}
}
