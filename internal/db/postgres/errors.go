package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel/satchel/internal/db/engine"
)

// The SQLSTATE codes that are handled by name.
const (
	protocolViolation        = "08P01"
	restrictViolation        = "23001"
	notNullViolation         = "23502"
	foreignKeyViolation      = "23503"
	uniqueViolation          = "23505"
	checkViolation           = "23514"
	exclusionViolation       = "23P01"
	idleInTransactionTimeout = "25P03"
	transactionTimeout       = "25P04"
	invalidSchemaName        = "3F000"
	serializationFailure     = "40001"
	deadlockDetected         = "40P01"
	insufficientPrivilege    = "42501"
	ambiguousFunction        = "42725"
	datatypeMismatch         = "42804"
	undefinedFunction        = "42883"
	generatedAlways          = "428C9"
	indeterminateDatatype    = "42P18"
	tooManyConnections       = "53300"
	lockNotAvailable         = "55P03"
	queryCanceled            = "57014"
)

// The classes of SQLSTATE, which are the first two characters of a code.
const (
	classConnection            = "08"
	classTriggeredAction       = "09"
	classCardinality           = "21"
	classData                  = "22"
	classIntegrity             = "23"
	classTriggeredDataChange   = "27"
	classSQLRoutine            = "2F"
	classExternalRoutine       = "38"
	classExternalRoutineCall   = "39"
	classTransactionRollback   = "40"
	classSyntaxOrAccess        = "42"
	classWithCheckOption       = "44"
	classInsufficientResources = "53"
	classProgramLimit          = "54"
	classOperatorIntervention  = "57"
	classSystem                = "58"
	classPLpgSQL               = "P0"
)

// refusalCauses has the codes and classes that are the database's verdict on the data.
var refusalCauses = map[string]engine.Cause{
	uniqueViolation:          engine.Unique,
	exclusionViolation:       engine.Unique,
	foreignKeyViolation:      engine.ForeignKey,
	restrictViolation:        engine.ForeignKey,
	checkViolation:           engine.Check,
	classWithCheckOption:     engine.Check,
	notNullViolation:         engine.NotNull,
	classData:                engine.BadValue,
	classProgramLimit:        engine.BadValue,
	classTriggeredAction:     engine.Other,
	classCardinality:         engine.Other,
	classIntegrity:           engine.Other,
	classTriggeredDataChange: engine.Other,
	classSQLRoutine:          engine.Other,
	classExternalRoutine:     engine.Other,
	classExternalRoutineCall: engine.Other,
	classPLpgSQL:             engine.Other,
	generatedAlways:          engine.Other,
}

// transientCodes has the codes and classes of lost connections, deadlocks and
// serialisation failures, restarts and time-outs, and a server that is full.
var transientCodes = []string{
	classConnection, classTransactionRollback, classOperatorIntervention,
	lockNotAvailable, idleInTransactionTimeout, transactionTimeout, tooManyConnections,
}

// errReadOnly says that a transaction could not write.
var errReadOnly = errors.New("the database is read-only, as a standby is, or by default_transaction_read_only; " +
	"nothing is lost, so try again once it takes writes")

// classify adds to the function classify what only the session's transaction knows.
func (s *session) classify(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || s.waits == nil || s.ctx.Err() != nil {
		return classify(s.ctx, err)
	}
	if pgErr.Code == lockNotAvailable || pgErr.Code == deadlockDetected {
		return s.lockFailure(err)
	}
	err = classify(s.ctx, err)
	if s.waits.yielding && errors.Is(err, engine.ErrTransient) && isFromUserSQL(pgErr) {
		return triggerError{pgErr}
	}
	if refusal, ok := errors.AsType[*engine.Refusal](err); ok {
		reorder, err := s.waits.db.isReorderable(pgErr)
		if err != nil {
			return err
		}
		refusal.Reorder = reorder
	}
	return err
}

// isFromUserSQL reports whether an error comes from within a function, or from a connection
// that the server has made to another. Satchel's own connection is sound.
func isFromUserSQL(pgErr *pgconn.PgError) bool {
	remote := strings.HasPrefix(pgErr.Code, classConnection) && pgErr.Code != protocolViolation
	return pgErr.SeverityUnlocalized == "ERROR" && (pgErr.Where != "" || remote)
}

// isReorderable reports whether the constraint that has refused a write is one that nodes lack,
// and that another order, or a later check, may satisfy.
func (db *database) isReorderable(pgErr *pgconn.PgError) (bool, error) {
	if pgErr.Code != uniqueViolation {
		return pgErr.Code == exclusionViolation, nil
	}
	index := [2]string{pgErr.SchemaName, pgErr.ConstraintName}
	if known, ok := db.cache.deferrable.Load(index); ok {
		return known.(bool), nil
	}
	const query = `SELECT 1 FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2 AND NOT indimmediate`
	rows, err := db.queryAlone(query, pgErr.SchemaName, pgErr.ConstraintName)
	if err != nil {
		return false, err
	}
	db.cache.deferrable.Store(index, len(rows) > 0)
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
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isTransient(pgErr.Code) {
		return fmt.Errorf("%w: %w", engine.ErrTransient, err)
	}
	cause, refused := refusalCauses[pgErr.Code]
	if !refused {
		cause, refused = refusalCauses[pgErr.Code[:2]]
	}
	raised := pgErr.Routine == "exec_stmt_raise" // a trigger may raise any code
	if !refused && !raised && !namesMissingObject(pgErr) {
		return err
	}
	detail := pgErr.Message
	if pgErr.Detail != "" {
		detail += "\n" + pgErr.Detail // the first line is the same for every row
	}
	return &engine.Refusal{Cause: cause, Detail: detail}
}

// isTransient reports whether a code is among the transientCodes, or is no SQLSTATE at all.
func isTransient(code string) bool {
	return len(code) != 5 || slices.Contains(transientCodes, code) || slices.Contains(transientCodes, code[:2])
}

// namesMissingObject reports whether a function of the user's, such as a trigger's, names what is not
// there. Trying again would fail again, and hold up all of a node's later work.
func namesMissingObject(pgErr *pgconn.PgError) bool {
	malformed := pgErr.Code[:2] == classSyntaxOrAccess && pgErr.Code != insufficientPrivilege
	badSQL := malformed || pgErr.Code == invalidSchemaName
	return badSQL && pgErr.Where != "" && !strings.Contains(pgErr.Where, "satchel_")
}

// sqlState returns the SQLSTATE of an error, or "" if it has none, as a Refusal has not.
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*engine.Refusal](err)
	return ok
}

// lockedError is ErrLocked, and also ErrTransient for a caller with no other work to turn to.
type lockedError struct{ cause error }

// lockedTable finds a table's name in the server's message about a lock.
var lockedTable = regexp.MustCompile(`relation "([^"]+)"`)

func (e lockedError) Error() string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](e.cause); ok {
		if found := lockedTable.FindStringSubmatch(pgErr.Message + pgErr.Where); found != nil {
			return engine.ErrLocked.Error() + ", in " + found[1]
		}
	}
	return engine.ErrLocked.Error()
}

func (e lockedError) Unwrap() error {
	return errors.Join(engine.ErrLocked, engine.ErrTransient, e.cause)
}

// triggerError is a failure that the user's SQL has met or raised, and may not meet again.
// It is ErrLocked too, since the same is to be done: only that node's work waits.
type triggerError struct{ pgErr *pgconn.PgError }

func (e triggerError) Error() string { return engine.ErrTrigger.Error() + ": " + e.pgErr.Error() }

func (e triggerError) Unwrap() error { return errors.Join(engine.ErrTrigger, lockedError{e.pgErr}) }

// isBadInput reports whether an error in reading a constant is that constant's fault. An
// extension's type may call a bad value a syntax error, an internal error or anything else.
func isBadInput(err error) bool {
	state := sqlState(err)
	ofMachine := strings.HasPrefix(state, classInsufficientResources) || strings.HasPrefix(state, classSystem)
	return isRefusal(err) || state != "" && !ofMachine && !errors.Is(err, engine.ErrTransient)
}
