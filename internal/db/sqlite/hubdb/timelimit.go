package hubdb

import "time"

// longestStatement bounds the user's SQL that a node's work sets off, which its data may
// send round in a circle. It is a variable for the sake of tests.
var longestStatement = 10 * time.Second

// limit applies longestStatement, if the transaction is writing for a node, until remove is called.
func (tx *transaction) limit() (remove func()) {
	if !tx.attributed {
		return func() {}
	}
	return tx.conn.Limit(tx.ctx, longestStatement)
}

// hasUserTriggers reports whether the database has a trigger of the user's. It asks once in a transaction.
func (tx *transaction) hasUserTriggers() (bool, error) {
	if tx.triggerCount == nil {
		const query = "SELECT count(*) FROM sqlite_master WHERE type = 'trigger' AND name NOT GLOB 'satchel_*'"
		count, err := tx.conn.Int(query)
		if err != nil {
			return false, err
		}
		tx.triggerCount = &count
	}
	return *tx.triggerCount > 0, nil
}
