package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node reports on itself in transactions of Satchel's own. Such a transaction starts with a report, which some
// changes may follow. This file acts on reports.

// Bounds on what a report can make the hub keep.
const (
	maxReportText = 2000
	maxSample     = 20
)

// firstReport returns the report that a transaction of Satchel's own starts with, or nil for any other transaction.
func firstReport(tx *Transaction) (*protocol.Report, error) {
	first, err := firstChange(tx)
	if err != nil || first == nil || first.Op != txfile.Report {
		return nil, err
	}
	if report, err := protocol.ReadReport(*first); err == nil {
		return &report, nil
	}
	return nil, nil // A malformed report is rejected like any other malformed change.
}

// withoutReport returns the transaction without its report.
func withoutReport(tx *Transaction) *Transaction {
	rest := *tx
	rest.Count--
	rest.Stream = func(yield func([]txfile.Change, error) bool) {
		skip := 1
		for block, err := range tx.changes {
			if !yield(block[min(skip, len(block)):], err) {
				return
			}
			skip = 0
		}
	}
	return &rest
}

// decideReport gives its verdict to a transaction that starts with a report. isDuplicate and doubt are what
// compareWithCopies has found.
func (in *intake) decideReport(tx *Transaction, r protocol.Report, isDuplicate bool, doubt *failure) error {
	if r.Migrated() && !isDuplicate {
		return in.applyMigrated(tx, r.Unlogged, doubt)
	}
	// Each incarnation has its own record of being a branch, so even a duplicate counts.
	if err := in.applyBranchReport(r); err != nil {
		return err
	}
	// Each incarnation has its own list of the transactions that are out, so even a duplicate sets that list.
	if !isDuplicate || r.Out != nil {
		if err := in.applyReport(tx, r); err != nil {
			return err
		}
	}
	in.advancePast(tx)
	return nil
}

// applyReport acts on a node's report. A report concerns only its own node, so a false report harms no other.
func (in *intake) applyReport(tx *Transaction, r protocol.Report) error {
	i := in.incarnation
	switch {
	case r.Out != nil:
		i.RecordTakenOut(*r.Out)
	case r.Running != nil:
		return in.beginCall(*r.Running)
	case r.Survivors:
		return in.takeSurvivors(withoutReport(tx), r.SurvivorsOf)
	case r.Result != nil:
		return in.endCall(tx, *r.Result)
	case r.Refused != nil:
		return in.recordRefusal(withoutReport(tx), r.Refused)
	case r.RefusedCleared && i.RefusalID != 0:
		return in.endRefusal()
	case r.Lapsed:
		i.BeginCheck(true, in.session.Now())
	case r.Differs != nil && i.Check != nil:
		in.recordDiffering(*r.Differs)
	case r.Compared != nil && i.Check != nil:
		in.finishCheck(*r.Compared)
	default:
		return in.rejectReported(withoutReport(tx), r)
	}
	return nil
}

// rejectReported keeps, in a reject, the changes that follow a report and that a person must decide on.
// It ignores any other report.
func (in *intake) rejectReported(tx *Transaction, r protocol.Report) error {
	switch {
	case r.Oversized:
		return in.rejectOversized(tx)
	case r.Unlogged != nil:
		return in.rejectUnlogged(tx, r.Unlogged)
	case r.Adopted:
		return in.rejectAdopted(tx)
	case r.Differences:
		return in.rejectDifferences(tx)
	}
	return nil
}

// clipText returns a node's text as the hub may keep and show it: short, valid and printable.
func clipText(text string) string {
	return value.Printable(strings.ToValidUTF8(text[:min(len(text), maxReportText)], ""))
}

// endCall records the result of a request that the hub had sent to the node, or through it. tx is the report.
func (in *intake) endCall(tx *Transaction, result protocol.Result) error {
	in.incarnation.EndCall()
	if result.Call != nil && result.Call.Hops > 0 {
		return in.work.relayResult(tx, result)
	}
	called := protocol.PathOf(in.work.node.Name, tx.Origin)
	if err := in.ledger.Requests().Recall(in.session.State, called, result.Call); err != nil {
		return err
	}
	return in.ledger.Requests().SaveResult(called, result)
}

// knownReloads returns the first of a node's reloads for each table that exists, with the given kind of comparison.
func (in *intake) knownReloads(reloads []protocol.Reload, compare protocol.Compare) (scope []protocol.Reload) {
	for _, t := range in.session.Plan.Tables {
		at := slices.IndexFunc(reloads, func(r protocol.Reload) bool { return r.Table == t.ID })
		if at < 0 {
			continue
		}
		reload := reloads[at]
		reload.Buckets = reload.Buckets[:min(len(reload.Buckets), protocol.MaxBuckets)]
		reload.Compare = compare
		scope = append(scope, reload)
	}
	return scope
}

// recordDiffering has the rows sent whose digests the node has found to differ, for it to count or to repair.
func (in *intake) recordDiffering(reloads []protocol.Reload) {
	i := in.incarnation
	compare := protocol.Count
	if i.Check.Repair {
		compare = protocol.Repair
	}
	i.RecordDifferences(in.knownReloads(reloads, compare), in.session.Now())
}

// finishCheck records the result of a comparison of the node's rows.
func (in *intake) finishCheck(reported protocol.Compared) {
	found := protocol.Compared{Rows: reported.Rows}
	for _, row := range reported.Sample[:min(len(reported.Sample), maxSample)] {
		found.Sample = append(found.Sample, clipText(row))
	}
	in.incarnation.FinishCheck(found, in.session.Now())
}

// rejectOversized keeps a transaction that the node could not send whole.
func (in *intake) rejectOversized(tx *Transaction) error {
	const cause = "it had values too large to send, which the node has saved beside its database; they are NULL here"
	in.count(ledger.Tally{Transactions: 1})
	f := &failure{kind: rejects.Constraint, message: cause, cause: cause}
	_, err := in.reject(tx, f, func(r *ledger.Reject) { r.Oversized = true })
	return err
}

// rejectDifferences keeps the node's versions of the rows that a repair has replaced.
func (in *intake) rejectDifferences(tx *Transaction) error {
	same, err := in.catalog.differsOnlyInForm(tx)
	if same || err != nil {
		return err
	}
	const format = "%d of the node's rows differed from the hub's, which replaced them; " +
		"these changes would bring back what it had"
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseDiffered, message: fmt.Sprintf(format, tx.Count)}
	for block, err := range tx.changes {
		if err != nil {
			return err
		}
		if len(block) > 0 && in.catalog.tables[block[0].Table] != nil {
			f.table = in.catalog.tables[block[0].Table].Label
			break
		}
	}
	_, err = in.reject(tx, f, func(r *ledger.Reject) { r.Apart = true })
	return err
}

// differsOnlyInForm reports whether a transaction has only updates that spell their old values in another way.
func (cat *catalog) differsOnlyInForm(tx *Transaction) (bool, error) {
	same := true
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		if !same || cat.tables[c.Table] == nil || c.Op != txfile.Update || !wellFormed(c) {
			same = false
			return nil
		}
		differing, err := cat.withoutEqualColumns(c)
		if err != nil {
			return err
		}
		same = len(differing.Columns) == 0
		return nil
	})
	return same, err
}
