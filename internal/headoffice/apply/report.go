package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Bounds on what a report can make the hub keep.
const (
	maxReportText = 2000
	maxSample     = 20
)

// firstReport returns the report that a transaction of Satchel's own starts with,
// or nil for any other transaction.
func firstReport(tx *Transaction) (*protocol.Report, error) {
	for block, err := range tx.changes {
		if err != nil {
			return nil, err
		}
		if len(block) > 0 && block[0].Op == txfile.Report {
			if report, err := protocol.ReadReport(block[0]); err == nil {
				return &report, nil
			}
		}
		break
	}
	return nil, nil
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

// applyReport acts on a node's word. It concerns that node alone, so a false one
// harms no other.
func (in *intake) applyReport(tx *Transaction, r protocol.Report) error {
	i := in.incarnation
	switch {
	case r.Out != nil:
		i.TakenOut = slices.Sorted(slices.Values(*r.Out))
	case r.Running != nil:
		return in.beginCall(*r.Running)
	case r.Survivors:
		return in.takeSurvivors(withoutReport(tx))
	case r.Result != nil:
		i.Rerun = false
		if err := in.ledger.Requests().Recall(in.session.State, in.work.node.Name, r.Result.Call); err != nil {
			return err
		}
		return in.ledger.Requests().SaveResult(in.work.node.Name, *r.Result)
	case r.Refused != nil:
		return in.recordRefusal(withoutReport(tx), r.Refused)
	case r.Settled && i.RefusalID != 0:
		reject, err := in.ledger.Rejects().ByID(i.EndRefusal())
		if err != nil || reject.State.Closed() {
			return err
		}
		return in.work.closeReject(reject, rejects.Applied, rejects.Event{By: in.work.node.Name})
	case r.Lapsed:
		i.BeginCheck(true, in.session.Now())
	case r.Differs != nil && i.Check != nil:
		in.recordDiffering(*r.Differs)
	case r.Compared != nil && i.Check != nil:
		found := protocol.Compared{Rows: r.Compared.Rows}
		for _, row := range r.Compared.Sample[:min(len(r.Compared.Sample), maxSample)] {
			found.Sample = append(found.Sample, clip(row))
		}
		i.FinishCheck(found, in.session.Now())
	case r.Oversized:
		const cause = "it had values too large to send, which the node has saved beside its database; they are NULL here"
		in.count(ledger.Tally{Transactions: 1})
		_, err := in.reject(withoutReport(tx), &failure{kind: rejects.Constraint, message: cause, cause: cause}, func(r *ledger.Reject) { r.Oversized = true })
		return err
	case r.Unlogged != nil:
		return in.rejectUnlogged(withoutReport(tx), r.Unlogged)
	case r.Adopted:
		return in.rejectAdopted(withoutReport(tx))
	case r.Differences:
		return in.rejectDifferences(withoutReport(tx))
	}
	return nil
}

func clip(text string) string {
	return value.Printable(strings.ToValidUTF8(text[:min(len(text), maxReportText)], ""))
}

// knownReloads keeps one reload for each table that exists.
func (in *intake) knownReloads(reloads []protocol.Reload, compare protocol.Compare) (scope []protocol.Reload) {
	for _, t := range in.session.Plan.Tables {
		if at := slices.IndexFunc(reloads, func(r protocol.Reload) bool { return r.Table == t.ID }); at >= 0 {
			reload := reloads[at]
			reload.Buckets = reload.Buckets[:min(len(reload.Buckets), protocol.MaxBuckets)]
			reload.Compare = compare
			scope = append(scope, reload)
		}
	}
	return scope
}

func (in *intake) recordDiffering(reloads []protocol.Reload) {
	i := in.incarnation
	compare := protocol.Count
	if i.Check.Repair {
		compare = protocol.Repair
	}
	i.RecordDifferences(in.knownReloads(reloads, compare), in.session.Now())
}

// differsOnlyInForm reports whether differences are all in how values are spelled.
func (cat *catalog) differsOnlyInForm(tx *Transaction) (bool, error) {
	same := true
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		if !same || cat.tables[c.Table] == nil || c.Op != txfile.Update || !wellFormed(c) {
			same = false
			return nil
		}
		c, err := cat.withoutEqualColumns(c)
		same = len(c.Columns) == 0
		return err
	})
	return same, err
}

func (in *intake) rejectDifferences(tx *Transaction) error {
	if same, err := in.catalog.differsOnlyInForm(tx); same || err != nil {
		return err
	}
	f := &failure{kind: rejects.Conflict, cause: rejects.CauseDiffered}
	f.message = fmt.Sprintf("%d of the node's rows differed from the hub's, which replaced them; these changes would bring back what it had", tx.Count)
	for block, err := range tx.changes {
		if err != nil {
			return err
		}
		if len(block) > 0 && in.catalog.tables[block[0].Table] != nil {
			f.table = in.catalog.tables[block[0].Table].Label
			break
		}
	}
	_, err := in.reject(tx, f, func(r *ledger.Reject) { r.Apart = true })
	return err
}

// recordRefusal keeps one reject for all that an incarnation has set aside.
func (in *intake) recordRefusal(tx *Transaction, refused *protocol.Refused) error {
	i := in.incarnation
	f := &failure{kind: rejects.Constraint, cause: "the node refused the hub's changes", detail: clip(refused.Message), change: min(tx.Count, 1)}
	f.message = fmt.Sprintf("the node set aside changes to %d of its rows: %s", refused.Rows, f.detail)
	if t := in.catalog.tables[refused.Table]; t != nil {
		f.table = t.Label
	}
	i.Missed = withRefusedCycle(i.Missed, tx.writer, in.knownReloads(refused.Scope, protocol.Overwrite))
	if refused.Outgrown && i.RefusalID != 0 {
		i.RequireRefresh()
	}
	adjust := func(r *ledger.Reject) {
		r.Site, r.Apart, r.Scope = rejects.AtNode, true, in.knownReloads(refused.Scope, protocol.Overwrite)
	}
	r, err := in.ledger.Rejects().ByID(i.RefusalID)
	if err != nil {
		return err
	}
	if r == nil || r.State.Closed() {
		r, err = in.reject(tx, f, adjust)
		if err == nil {
			i.RefusalID = r.ID
		}
		return err
	}
	setFailure(r, f)
	adjust(r)
	repeats := len(r.History) > 0 && r.History[len(r.History)-1].Action == "refused again"
	if refused.Retried && !refused.Outgrown && !repeats {
		r.History = append(r.History, rejects.Event{At: in.session.Now(), By: in.work.node.Name, Action: "refused again"})
	}
	return in.ledger.Rejects().Save(r)
}

// withRefusedCycle adds the cycle that a node has set aside, which is the base of its report.
func withRefusedCycle(missed depend.Missed, report depend.Writer, scope []protocol.Reload) depend.Missed {
	after := max(report.Base, 1) - 1
	var tables []txfile.TableID
	for _, reload := range scope {
		tables = append(tables, reload.Table)
		if reload.Of == 0 { // a whole table may have come in the place of many cycles
			after = min(after, report.Floor)
		}
	}
	return missed.With(after, report.Base, tables)
}
