package postgres

import "github.com/satchel/satchel/internal/db/engine"

func (tx *transaction) Syntax() engine.Syntax {
	const nameLength = 63 // PostgreSQL cuts a longer name
	return engine.Syntax{MaxNameLength: nameLength, CastParameters: true}
}
