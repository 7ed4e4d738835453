package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
)

// The SQLSTATE codes that are handled by name.
const (
	protocolViolation     = "08P01"
	serializationFailure  = "40001"
	uniqueViolation       = "23505"
	exclusionViolation    = "23P01"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	syntaxError           = "42601"
	undefinedFunction     = "42883"
	undetermined          = "42P18"
	lockNotAvailable      = "55P03"
	queryCanceled         = "57014"
)

var causes = map[string]engine.Cause{
	uniqueViolation: engine.Unique, exclusionViolation: engine.Unique,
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

// errReadOnly says that a transaction could not write.
var errReadOnly = errors.New("the database is read-only, as a standby is, or by default_transaction_read_only; " +
	"nothing is lost, so try again once it takes writes")

// classify is the function of that name, with what only the session's transaction knows.
func (s *session) classify(err error) error {
	verdict, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || s.waits == nil || s.ctx.Err() != nil {
		return classify(s.ctx, err)
	}
	if verdict.Code == lockNotAvailable || verdict.Code == deadlockDetected {
		return s.gaveWay(err)
	}
	err = classify(s.ctx, err)
	if s.waits.yielding && errors.Is(err, engine.ErrTransient) && ofUsersSQL(verdict) {
		return triggerError{verdict}
	}
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		reorder, trouble := s.waits.db.reorderable(verdict)
		if trouble != nil {
			return trouble
		}
		refusal.Reorder = reorder
	}
	return err
}

// ofUsersSQL reports whether an error comes from within a function, or from a connection
// that the server has made to another. Satchel's own connection is sound.
func ofUsersSQL(verdict *pgconn.PgError) bool {
	remote := strings.HasPrefix(verdict.Code, "08") && verdict.Code != protocolViolation
	return verdict.SeverityUnlocalized == "ERROR" && (verdict.Where != "" || remote)
}

// reorderable reports whether the constraint that has refused a write is one that nodes lack,
// and that another order, or a later check, may satisfy.
func (db *database) reorderable(verdict *pgconn.PgError) (bool, error) {
	if verdict.Code != uniqueViolation {
		return verdict.Code == exclusionViolation, nil
	}
	index := [2]string{verdict.SchemaName, verdict.ConstraintName}
	if known, ok := db.deferrable.Load(index); ok {
		return known.(bool), nil
	}
	rows, err := db.ask(`SELECT 1 FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2 AND NOT indimmediate`,
		index[0], index[1])
	if err != nil {
		return false, err
	}
	db.deferrable.Store(index, len(rows) > 0)
	return len(rows) > 0, nil
}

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
	raised := verdict.Routine == "exec_stmt_raise" // a trigger may raise any code
	if !refused && !raised && !unrunnable(verdict) {
		return err
	}
	detail := verdict.Message
	if verdict.Detail != "" {
		detail += "\n" + verdict.Detail // the first line is the same for every row
	}
	return &engine.Refusal{Cause: cause, Detail: detail}
}

// unrunnable reports whether a function of the user's, such as a trigger's, names what is not
// there. Trying again would fail again, and hold up all of a node's later work.
func unrunnable(verdict *pgconn.PgError) bool {
	badSQL := verdict.Code[:2] == "42" && verdict.Code != insufficientPrivilege || verdict.Code == "3F000"
	return badSQL && verdict.Where != "" && !strings.Contains(verdict.Where, "satchel_")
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
