package sqlite

import (
	"errors"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"github.com/satchel/satchel/internal/db/engine"
)

// classify sorts SQLite's errors into refusals of the data, transient failures, and the rest.
func classify(err error) error {
	var failure sqlite3.Error
	if err == nil || !errors.As(err, &failure) {
		return err
	}
	switch failure.Code {
	case sqlite3.ErrBusy, sqlite3.ErrLocked:
		return fmt.Errorf("%w: %w", engine.ErrTransient, err)
	case sqlite3.ErrMismatch, sqlite3.ErrTooBig:
		return &engine.Refusal{Cause: engine.BadValue, Detail: err.Error()}
	case sqlite3.ErrConstraint:
		if err.Error() == "FOREIGN KEY constraint failed" { // RESTRICT has the code of a trigger
			failure.ExtendedCode = sqlite3.ErrConstraintForeignKey
		}
		return &engine.Refusal{Cause: causes[failure.ExtendedCode], Detail: err.Error()}
	}
	return err
}

// IsSQLError reports whether err is SQLite's general error, SQLITE_ERROR: a statement names
// something that is missing, or an expression fails.
func IsSQLError(err error) bool {
	failure, ok := errors.AsType[sqlite3.Error](err)
	return ok && failure.Code == sqlite3.ErrError
}

var causes = map[sqlite3.ErrNoExtended]engine.Cause{
	sqlite3.ErrConstraintUnique:      engine.Unique,
	sqlite3.ErrConstraintPrimaryKey:  engine.Unique,
	sqlite3.ErrConstraintRowID:       engine.Unique,
	sqlite3.ErrConstraintForeignKey:  engine.ForeignKey,
	sqlite3.ErrConstraintCheck:       engine.Check,
	sqlite3.ErrConstraintNotNull:     engine.NotNull,
	sqlite3.ErrConstraint.Extend(12): engine.BadValue, // SQLITE_CONSTRAINT_DATATYPE
}
