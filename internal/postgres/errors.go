package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/engine"
)

// The SQLSTATE codes that are handled by name.
const (
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	syntaxError           = "42601"
	undefinedFunction     = "42883"
	undetermined          = "42P18"
	lockNotAvailable      = "55P03"
	queryCanceled         = "57014"
)

var causes = map[string]engine.Cause{
	"23505": engine.Unique, "23P01": engine.Unique,
	"23503": engine.ForeignKey, "23001": engine.ForeignKey,
	"23514": engine.Check, "44": engine.Check,
	"23502": engine.NotNull,
	"22":    engine.BadValue, "54": engine.BadValue,
	"09": engine.Other, "21": engine.Other, "23": engine.Other, "27": engine.Other, "2F": engine.Other,
	"38": engine.Other, "39": engine.Other, "P0": engine.Other,
	"428C9": engine.Other, // a write to a column that is GENERATED ALWAYS
}

// passing has the codes and classes of lost connections, deadlocks and
// serialisation failures, restarts and time-outs, and a server that is full.
var passing = []string{"08", "40", "57", lockNotAvailable, "25P03", "25P04", "53300"}

// classify gives an error of the driver's its meaning for the hub.
func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	verdict, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(verdict.Code) != 5 || slices.Contains(passing, verdict.Code) || slices.Contains(passing, verdict.Code[:2]) {
		return fmt.Errorf("%w: %w", engine.ErrTransient, err)
	}
	cause, refused := causes[verdict.Code]
	if !refused {
		cause, refused = causes[verdict.Code[:2]]
	}
	if !refused && verdict.Routine != "exec_stmt_raise" { // a trigger may raise any code
		return err
	}
	detail := verdict.Message
	if verdict.Detail != "" {
		detail += "\n" + verdict.Detail // the first line is the same for every row
	}
	return &engine.Refusal{Cause: cause, Detail: detail}
}

// code returns the SQLSTATE of an error that is no Refusal, if it has one.
func code(err error) string {
	if verdict, ok := errors.AsType[*pgconn.PgError](err); ok {
		return verdict.Code
	}
	return ""
}

func refused(err error) bool {
	_, ok := errors.AsType[*engine.Refusal](err)
	return ok
}
