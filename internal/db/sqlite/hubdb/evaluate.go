package hubdb

import (
	"errors"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/model/schema"
	"github.com/satchel/satchel/internal/model/value"
)

func (tx *transaction) evaluator() engine.Evaluator {
	return engine.Evaluator{Tx: tx, Failure: failsForRow, NeedsNoSavepoint: true, Typed: typed}
}

// failsForRow reports whether an error is that of an expression over some values, such as
// malformed JSON. SQL that does not compile gives no Refusal.
func failsForRow(err error) bool {
	_, refused := errors.AsType[*engine.Refusal](err)
	return refused
}

// typed gives a parameter the column's affinity, by a cast that leaves its value alone.
func typed(c *schema.Column, v any, parameter string) string {
	switch v.(type) {
	case string:
		if c.Affinity == value.Text {
			parameter = "CAST(" + parameter + " AS TEXT)"
		}
	case int64, float64:
		if c.Affinity >= value.Numeric {
			parameter = "CAST(" + parameter + " AS NUMERIC)"
		}
	}
	return parameter + sqlite.Collate(c.Collation)
}
