package apply

import (
	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// openTables reads the user's tables in whichever transaction a session has open, so
// that one router, with what it has cached, serves all the session's transactions.
type openTables struct{ ledger *ledger.Ledger }

func (o openTables) Select(s engine.Selection, each engine.Each) error {
	return o.ledger.Tx.Select(s, each)
}

func (o openTables) Entries(c engine.Captured, only engine.Mask, each func(engine.Entry) error) error {
	return o.ledger.Tx.Entries(c, only, each)
}

func (o openTables) PutBack(c engine.Captured, each func(key []any, differ engine.Columns) error) error {
	return o.ledger.Tx.PutBack(c, each)
}
