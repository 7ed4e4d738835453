package engine

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// ErrNoRowChanged says that a Write found no row, or other values than it
	// expected, or that a trigger skipped it.
	ErrNoRowChanged = errors.New("a write changed no row")
	// ErrRolledBack says that the database rolled back the whole transaction.
	ErrRolledBack = errors.New("the transaction was rolled back")
	// ErrTransient marks a failure that the same work may well not meet again:
	// a deadlock, a serialisation failure, a lost connection, a busy database.
	ErrTransient = errors.New("the database is busy or out of reach")
	// ErrUnreachable says that a database server does not answer.
	ErrUnreachable = errors.New("the hub's database does not answer: it is stopped, frozen or out of reach")
	// ErrLocked says that a transaction stopped waiting, as YieldLocks asks. It can go on from a savepoint.
	ErrLocked = errors.New("another transaction at the hub has locked a row or table that it needs")
	// ErrTrigger comes with ErrLocked where the cause is no lock, but a passing failure of the
	// user's own SQL, such as another server that is down.
	ErrTrigger = errors.New("a trigger or request at the hub cannot run for now")
)

// Cause is why a database refused a change.
type Cause int

// The causes of a Refusal.
const (
	Other Cause = iota // a trigger, or an error in the user's SQL
	Unique
	ForeignKey
	Check
	NotNull
	BadValue
)

// Refusal is the database's verdict on the data. Every other error is about the
// machine or the schema, and is a reason to try again, never to reject.
type Refusal struct {
	Cause Cause
	// Detail is the engine's own text. It can quote any row, so it is for the
	// operator and never for a node.
	Detail string
	// Reorder is set on a Unique refusal that may not be met if the same writes are made in
	// a transaction with DeferForeignKeys, or in another order: the constraint can be deferred,
	// or nodes do not have it.
	Reorder bool
}

func (r *Refusal) Error() string { return r.Detail }

// NamesCheck reports whether the Detail of a Check refusal, from any engine, names that constraint.
func NamesCheck(detail, constraint string) bool {
	firstLine, _, _ := strings.Cut(detail, "\n")
	return strings.HasSuffix(firstLine, `"`+constraint+`"`) || strings.HasSuffix(firstLine, ": "+constraint)
}

// NamesColumn reports whether the Detail of a NotNull refusal, from any engine, names that column.
func NamesColumn(detail, column string) bool {
	firstLine, _, _ := strings.Cut(detail, "\n")
	return strings.HasSuffix(firstLine, "."+column) || strings.Contains(firstLine, `column "`+column+`"`)
}

// stockPhrases matches the words with which the engines report a failed constraint.
var stockPhrases = regexp.MustCompile(
	`^\w[\w ]* constraint failed|duplicate key value|null value in column|violates [\w -]* constraint`)

// WithoutStockPhrases returns a line of a refusal's Detail, from any engine, without the engine's own wording.
// What is left names the user's tables, columns and constraints.
func WithoutStockPhrases(line string) string { return stockPhrases.ReplaceAllString(line, "") }

// IgnoreRefusal returns nil for a Refusal, and any other error unchanged.
func IgnoreRefusal(err error) error {
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil
	}
	return err
}
