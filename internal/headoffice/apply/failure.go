package apply

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/rejects"
)

// failure is the reason to reject a transaction. Judging returns it as an error; any other error
// is about the hub, and says nothing against the transaction.
type failure struct {
	kind  rejects.Kind
	table string
	// message goes to the node too, so it quotes only the node's own values.
	message string
	// cause is the message without what differs from row to row.
	cause string
	// detail is for the operator alone.
	detail string
	// change is the number of the change that failed, from 1. It is 0 if that is not known.
	change int
	// columns are the columns at fault in that change, where they are known.
	columns []string
	// blocker is the reject that the transaction builds on, if that is why it fails.
	blocker *depend.Blocker
	// approval names the cause, if an operator can set it aside.
	approval string
	// forAbove is set at a branch if only the hub above can judge the matter.
	forAbove bool

	// The rest tells applyTransaction whether another try may help.

	// mayNeedRemoval is set if the transaction might pass with its reinserted rows really deleted meanwhile.
	mayNeedRemoval bool
	// mayPassDeferred is set if the transaction might pass with constraints checked at its end.
	mayPassDeferred bool
	// locked is the engine's error if the transaction has not failed, but needs a row that someone has locked.
	locked error
	// inconclusive is set by startAgain: the attempt has shown nothing against its transaction.
	inconclusive bool
	// rolledBackAll is set if the database rolled back more than the attempt.
	rolledBackAll bool
}

func (f *failure) Error() string { return f.message }

// startAgain returns the failure of an attempt that has shown nothing against its transaction. applyTransaction
// then tries again: with what the attempt has added to the transaction's revision, or else step by step.
func startAgain() *failure { return &failure{inconclusive: true} }

// asFailure returns the failure that an error is or wraps, or nil.
func asFailure(err error) *failure {
	f, _ := errors.AsType[*failure](err)
	return f
}

// fail returns a failure in the row with that key. The formatted cause must hold none of the row's values.
func (t *table) fail(kind rejects.Kind, key []any, cause string, args ...any) *failure {
	cause = fmt.Sprintf(cause, args...)
	return &failure{kind: kind, table: t.Label, message: t.rowName(key) + ": " + cause, cause: cause}
}

// refusalMessages has what a node is told about each kind of refusal.
var refusalMessages = map[engine.Cause]string{
	engine.Other:      "a trigger or other SQL at the hub refused it",
	engine.Unique:     "another row at the hub has the same value where values must be unique",
	engine.ForeignKey: "it breaks a foreign key at the hub",
	engine.Check:      "it fails a CHECK constraint at the hub",
	engine.NotNull:    "it leaves a column empty that the hub requires",
	engine.BadValue:   "it has a value that the hub's column cannot hold",
}

// numberPattern matches what differs from row to row in a trigger's own message.
var numberPattern = regexp.MustCompile(`\b[0-9]+\b`)

// wrapRefusal turns the database's refusal into a failure, and returns any other error, or nil, unchanged.
// t is nil where the row is not known.
func wrapRefusal(err error, t *table, key []any) error {
	refusal, isRefusal := errors.AsType[*engine.Refusal](err)
	switch {
	case errors.Is(err, engine.ErrNoRowChanged):
		refusal = &engine.Refusal{Detail: "a trigger skipped the change"}
	case !isRefusal:
		return err
	}
	f := &failure{kind: rejects.Constraint, message: refusalMessages[refusal.Cause]}
	if t != nil {
		f = t.fail(rejects.Constraint, key, "%s", f.message)
	}
	f.detail = refusal.Detail
	f.mayPassDeferred = refusal.Cause == engine.ForeignKey || refusal.Reorder
	f.mayNeedRemoval = refusal.Cause == engine.Unique && !refusal.Reorder
	f.cause, _, _ = strings.Cut(refusal.Detail, "\n")
	switch {
	case refusal.Cause == engine.BadValue:
		f.cause = refusalMessages[refusal.Cause]
	case refusal.Cause == engine.Other:
		f.cause = numberPattern.ReplaceAllString(f.cause, "N")
	case refusal.Cause == engine.Check && t != nil:
		f.detail = t.withCondition(f.detail)
	}
	return f
}

// withCondition adds the condition of a CHECK constraint to a refusal's detail that gives only the constraint's name.
func (t *table) withCondition(detail string) string {
	firstLine, _, _ := strings.Cut(detail, "\n")
	for _, check := range t.Checks {
		if check.Name != "" && engine.NamesCheck(detail, check.Name) {
			return firstLine + "\n" + rejects.Requires + check.Expression + detail[len(firstLine):]
		}
	}
	return detail
}

// failValue returns the failure of a value that a column cannot hold. Its message names the column's type.
func (t *table) failValue(key []any, column int, refusal error) *failure {
	name := t.Columns[column].Name
	if f := t.fieldAt(column); f != nil {
		name = f.Name
	}
	f := t.fail(rejects.Constraint, key, "the hub's column cannot hold that value of %s", name)
	f.detail = refusal.Error()
	f.columns = []string{t.Columns[column].Name}
	if declared := t.typeOf(column); declared != "" {
		f.message += " (" + declared + ")"
	}
	// Only Satchel's own reasons follow these words. The database's reasons are not for nodes.
	if _, why, found := strings.Cut(f.detail, " cannot hold the value: "); found {
		f.message += ": " + why
	}
	return f
}

// typeOf returns a column's type as the hub declares it, or "".
func (t *table) typeOf(column int) string {
	c := &t.Columns[column]
	return strings.TrimPrefix(cmp.Or(c.Native, c.Type), "strict ")
}

// failBlocked returns the failure of a transaction that builds on a reject.
func failBlocked(b *depend.Blocker, table string) *failure {
	f := &failure{kind: b.Kind, table: table, blocker: b}
	switch {
	case b.Values:
		f.kind = rejects.Conflict
		f.cause = rejects.CauseTogether
		f.message = fmt.Sprintf("it goes together with changes in reject %d that were not applied", b.ID)
	case b.Final:
		if f.kind != rejects.Fork {
			f.kind = rejects.Conflict
		}
		f.cause = rejects.CauseOrphaned
		f.message = fmt.Sprintf("it builds on a row in reject %d that was not applied", b.ID)
	default:
		f.cause = "it waits behind another reject"
		f.message = fmt.Sprintf("it builds on reject %d, and waits until that is settled", b.ID)
	}
	return f
}
