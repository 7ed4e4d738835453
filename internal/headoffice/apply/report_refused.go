package apply

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node's own constraints or triggers may refuse rows that the hub sends. The node then sets those rows aside, and
// reports it. The hub keeps one reject for all that an incarnation has set aside.

// refusedAgain is the action in a reject's history for a retry that the node has refused too.
const refusedAgain = "refused again"

// recordRefusal makes the reject for what the incarnation has set aside, or updates it if it is still open.
func (in *intake) recordRefusal(tx *Transaction, refused *protocol.Refused) error {
	i := in.incarnation
	scope := in.knownReloads(refused.Scope, protocol.Overwrite)
	i.Missed = withRefusedCycle(i.Missed, tx.writer, scope)
	if refused.Since > 0 {
		i.Missed.After = min(i.Missed.After, refused.Since-1)
	}
	if refused.RetryIncomplete && i.RefusalID != 0 {
		i.RequireRefresh()
	}
	// The retry must also cover what the node sets aside before it arrives.
	if refused.LacksBase || i.Next.Retry {
		i.PlanRetry(scope)
	}
	f := in.refusalFailure(tx, refused)
	markRefusal := func(r *ledger.Reject) {
		r.Site = rejects.AtNode
		r.Apart = true
		r.Scope = scope
	}
	r, err := in.ledger.Rejects().ByID(i.RefusalID)
	if err != nil {
		return err
	}
	if r == nil || r.State.Closed() {
		added, err := in.reject(tx, f, markRefusal)
		if err != nil {
			return err
		}
		i.BeginRefusal(added.ID)
		return nil
	}
	setFailure(r, f)
	markRefusal(r)
	isRecorded := len(r.History) > 0 && r.History[len(r.History)-1].Action == refusedAgain
	if refused.Retried && !refused.RetryIncomplete && !isRecorded {
		r.History = append(r.History, rejects.Event{At: in.session.Now(), By: in.work.node.Name, Action: refusedAgain})
	}
	return in.ledger.Rejects().Save(r)
}

func (in *intake) refusalFailure(tx *Transaction, refused *protocol.Refused) *failure {
	detail := clipText(refused.Message)
	f := &failure{
		kind:    rejects.Constraint,
		cause:   "the node refused the hub's changes",
		message: fmt.Sprintf("the node set aside changes to %d of its rows: %s", refused.Rows, detail),
		detail:  detail,
		change:  min(tx.Count, 1),
	}
	if t := in.catalog.tables[refused.Table]; t != nil {
		f.table = t.Label
	}
	return f
}

// withRefusedCycle adds to missed the cycle that a node has set aside, which is the base of its report.
func withRefusedCycle(missed depend.Missed, report depend.Writer, scope []protocol.Reload) depend.Missed {
	after := max(report.Base, 1) - 1
	var tables []txfile.TableID
	for _, reload := range scope {
		tables = append(tables, reload.Table)
		if reload.Of == 0 { // A whole table may have come in the place of many cycles.
			after = min(after, report.Floor)
		}
	}
	return missed.With(after, report.Base, tables)
}

// endRefusal closes the reject, once the node has applied all that it had set aside.
func (in *intake) endRefusal() error {
	id := in.incarnation.EndRefusal()
	r, err := in.ledger.Rejects().ByID(id)
	if err != nil || r.State.Closed() {
		return err
	}
	return in.work.closeReject(r, rejects.Applied, rejects.Event{By: in.work.node.Name})
}
