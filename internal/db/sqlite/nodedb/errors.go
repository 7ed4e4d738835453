package nodedb

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/db/sqlite"
	"github.com/satchel/satchel/internal/site/store"
)

// isRefusal reports whether SQLite has refused a statement or its rows, as opposed to having
// trouble with the machine.
func isRefusal(err error) bool { return isDataRefusal(err) || sqlite.IsSQLError(err) }

// isDataRefusal reports whether a constraint or a trigger has refused a row.
func isDataRefusal(err error) bool {
	_, refused := errors.AsType[*engine.Refusal](err)
	return refused
}

// schemaError returns an error that wraps store.ErrSchema.
func schemaError(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{store.ErrSchema}, args...)...)
}

const missingAdvice = "is gone or has been renamed; the node keeps its work, and goes on once the hub has made " +
	"the same change; if the hub is never to make it, put it back"

func missingTableError(name string) error { return schemaError("table %s "+missingAdvice, name) }

func missingColumnError(table, name string) error {
	return schemaError("column %s.%s "+missingAdvice, table, name)
}
