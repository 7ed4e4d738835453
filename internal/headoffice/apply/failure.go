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

// failure is the reason to reject a transaction.
type failure struct {
	kind  rejects.Kind
	table string
	// message is for the node too, so it quotes only the node's own values.
	message string
	// cause is the message without what differs from row to row.
	cause  string
	detail string
	// change numbers the one that failed, from 1.
	change int
	// columns are those at fault in it, where they are known.
	columns []string
	blocker *depend.Blocker
	// approval names the cause, if an operator can set it aside.
	approval string
	// mayNeedRemoval is set if it may come of a row that the transaction had deleted for a while.
	mayNeedRemoval bool
	// mayPassDeferred is set if the transaction might pass with constraints checked at its end.
	mayPassDeferred bool
	// locked is the engine's error if it is no failure of the transaction's, which only
	// needs a row that someone else has locked.
	locked error
	// inconclusive is set by startAgain: the attempt has shown nothing against its transaction.
	inconclusive bool
	// rolledBackAll is set if the database rolled back more than the transaction.
	rolledBackAll bool
}

func (f *failure) Error() string { return f.message }

// startAgain returns the failure of an attempt that has shown nothing against its transaction, which applyTransaction
// tries again: with what the attempt has added to its revision, or else step by step.
func startAgain() *failure { return &failure{inconclusive: true} }

func asFailure(err error) *failure {
	var f *failure
	errors.As(err, &f)
	return f
}

// fail returns a failure in a row. Its cause must hold no values.
func (t *table) fail(kind rejects.Kind, key []any, cause string, args ...any) *failure {
	cause = fmt.Sprintf(cause, args...)
	return &failure{kind: kind, table: t.Label, message: t.rowName(key) + ": " + cause, cause: cause}
}

var refusals = map[engine.Cause]string{
	engine.Other:      "a trigger or other SQL at the hub refused it",
	engine.Unique:     "another row at the hub has the same value where values must be unique",
	engine.ForeignKey: "it breaks a foreign key at the hub",
	engine.Check:      "it fails a CHECK constraint at the hub",
	engine.NotNull:    "it leaves a column empty that the hub requires",
	engine.BadValue:   "it has a value that the hub's column cannot hold",
}

// numberPattern is what differs from row to row in a trigger's own message.
var numberPattern = regexp.MustCompile(`\b[0-9]+\b`)

// refused turns the database's verdict into a failure, and passes on any other
// error. t is nil where the row is not known.
func refused(err error, t *table, key []any) error {
	var refusal *engine.Refusal
	switch {
	case errors.Is(err, engine.ErrMissed):
		refusal = &engine.Refusal{Detail: "a trigger skipped the change"}
	case !errors.As(err, &refusal):
		return err
	}
	f := &failure{kind: rejects.Constraint, message: refusals[refusal.Cause]}
	if t != nil {
		f = t.fail(rejects.Constraint, key, "%s", f.message)
	}
	f.detail, f.mayPassDeferred = refusal.Detail, refusal.Cause == engine.ForeignKey || refusal.Reorder
	f.mayNeedRemoval = refusal.Cause == engine.Unique && !refusal.Reorder
	f.cause, _, _ = strings.Cut(refusal.Detail, "\n")
	switch refusal.Cause {
	case engine.BadValue:
		f.cause = refusals[refusal.Cause]
	case engine.Other:
		f.cause = numberPattern.ReplaceAllString(f.cause, "N")
	case engine.Check:
		f.detail = t.withCondition(f.detail)
	}
	return f
}

// withCondition adds its condition to the error of a CHECK constraint that gives only a name. t may be nil.
func (t *table) withCondition(detail string) string {
	if t == nil {
		return detail
	}
	said, _, _ := strings.Cut(detail, "\n")
	for _, check := range t.Checks {
		if check.Name != "" && (strings.HasSuffix(said, `"`+check.Name+`"`) || strings.HasSuffix(said, ": "+check.Name)) {
			return said + "\n" + rejects.Requires + check.Expression + detail[len(said):]
		}
	}
	return detail
}

// failValue is the failure of a value that a column cannot hold. Its message names the type, which is the limit.
func (t *table) failValue(key []any, column int, refusal error) *failure {
	name := t.Columns[column].Name
	if f := t.field(t.Columns[column].ID); f != nil {
		name = f.Name
	}
	f := t.fail(rejects.Constraint, key, "the hub's column cannot hold that value of %s", name)
	f.detail, f.columns = refusal.Error(), []string{t.Columns[column].Name}
	if declared := t.typeOf(column); declared != "" {
		f.message += " (" + declared + ")"
	}
	// Only Satchel's own reasons follow these words. The database's are not for nodes.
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

// blocked returns the failure of a transaction that builds on another.
func blocked(b *depend.Blocker, table string) *failure {
	f := &failure{kind: b.Kind, table: table, blocker: b, cause: "it waits behind another reject"}
	f.message = fmt.Sprintf("it builds on reject %d, and waits until that is settled", b.ID)
	if b.Values {
		f.kind, f.cause = rejects.Conflict, rejects.CauseTogether
		f.message = fmt.Sprintf("it goes together with changes in reject %d that were not applied", b.ID)
	} else if b.Final {
		f.message, f.cause = fmt.Sprintf("it builds on a row in reject %d that was not applied", b.ID), rejects.CauseOrphaned
		if f.kind != rejects.Fork {
			f.kind = rejects.Conflict
		}
	}
	return f
}
