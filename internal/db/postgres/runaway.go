package postgres

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

// longestStatement bounds the user's SQL that a node's work sets off, which its data may
// send round in a circle. It is a variable for the sake of tests.
var longestStatement = 30 * time.Second

// limited runs a round trip with such SQL. A statement_timeout in the URL takes the place of the bound.
func (tx *transaction) limited(roundTrip func() error) error {
	if !tx.waits.yielding || slices.Contains(tx.db.stated, "statement_timeout") {
		return roundTrip()
	}
	tx.queue(numbered("SET LOCAL statement_timeout = ", longestStatement.Milliseconds()))
	began := time.Now()
	err := roundTrip()
	if code(err) == queryCanceled && time.Since(began) >= longestStatement {
		return &engine.Refusal{Detail: fmt.Sprintf("a statement was stopped after %v, with its triggers", longestStatement)}
	}
	if tx.conn.TxStatus() == 'T' { // else the rollback undoes the setting
		tx.queue("SET LOCAL statement_timeout = 0")
	}
	return err
}
