package hubdb

import "github.com/satchel/satchel/internal/db/engine"

func (tx *transaction) Syntax() engine.Syntax {
	const advice = "SQLite fills in only a key that is declared INTEGER PRIMARY KEY, so declare it so"
	return engine.Syntax{NullKeyAdvice: advice}
}
