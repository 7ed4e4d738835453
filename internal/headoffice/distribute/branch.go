package distribute

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// A branch's cycle passes down what has come from above for its nodes: their rejects, new keys and results, the calls
// to them, and which of its verdicts are final. The rows need nothing of this file, since capture has logged them.

// idStepPerBranch is what each branch adds to the id of a reject that it passes down, so that the id is like none
// of its own rejects'.
const idStepPerBranch = 1_000_000_000_000

// fromAbove is what a cycle's snapshot shows of the node half. It is the zero value unless the hub is a branch.
type fromAbove struct {
	branch engine.Branch
	// cycle is the last cycle of the hub above.
	cycle txfile.Cycle
	// provisional is the first cycle whose verdicts are not all final, or 0 if all are.
	provisional txfile.Cycle
	// notices are to be passed down, and through is the place of the last.
	notices []protocol.Notice
	through int64
}

func readFromAbove(tx engine.Tx) (above fromAbove, err error) {
	above.branch = engine.BranchOf(tx)
	if above.branch == nil {
		return above, nil
	}
	above.cycle, err = above.branch.CycleAbove()
	if err != nil {
		return above, err
	}
	above.provisional, err = above.branch.FirstProvisional()
	if err != nil {
		return above, err
	}
	above.notices, above.through, err = above.branch.NoticesForBelow()
	return above, err
}

// awaitsFinal reports whether an incarnation is due to hear that more of its verdicts are final.
func (above *fromAbove) awaitsFinal(i *ledger.Incarnation) bool {
	return i.AwaitsFinal(cmp.Or(above.provisional, math.MaxUint64))
}

// nodesWithNewsFromAbove returns the nodes that get a file because of what has come from above.
func (d *Distribution) nodesWithNewsFromAbove() (nodes []engine.NodeID, err error) {
	if d.above.branch == nil {
		return nil, nil
	}
	all, err := d.ledger.Incarnations().All()
	if err != nil {
		return nil, err
	}
	noticed := map[string]bool{}
	for _, n := range d.above.notices {
		name, _ := protocol.SplitPath(n.For.Path)
		noticed[name] = true
	}
	for _, i := range all {
		if noticed[i.Name] || d.above.awaitsFinal(i) {
			nodes = append(nodes, i.Node)
		}
	}
	return nodes, nil
}

// passNoticesDown turns the notices from above into notices for the branch's own nodes.
func (d *Distribution) passNoticesDown() error {
	if d.above.branch == nil {
		return nil
	}
	noticed := map[string]bool{}
	for _, n := range d.above.notices {
		name, _ := protocol.SplitPath(n.For.Path)
		noticed[name] = true
		if err := d.passNoticeDown(name, n); err != nil {
			return err
		}
	}
	for _, r := range d.recipients {
		if noticed[r.incarnation.Name] || d.above.awaitsFinal(r.incarnation) {
			r.incarnation.RequireFile()
		}
	}
	return d.above.branch.DropNoticesForBelow(d.above.through)
}

func (d *Distribution) passNoticeDown(name string, n protocol.Notice) error {
	node, err := d.ledger.Nodes().ByName(name)
	if err != nil {
		return err
	}
	if node == nil || node.State == ledger.Revoked {
		return d.refuseCallFromAbove(n)
	}
	if err := d.ledger.Notices().Add(node, d.oneStepDown(n)); err != nil {
		return err
	}
	return d.ledger.Nodes().Save(node)
}

// refuseCallFromAbove answers a call to a node that the branch does not have. It ignores any other notice.
func (d *Distribution) refuseCallFromAbove(n protocol.Notice) error {
	if n.Call == nil {
		return nil
	}
	return engine.RefuseCall(d.above.branch, n, protocol.ErrNoSuchNode.Error(), d.cycle()+1)
}

// oneStepDown returns a notice from above as the first node of its path is to get it.
func (d *Distribution) oneStepDown(n protocol.Notice) ledger.Notice {
	origin := *n.For
	_, origin.Path = protocol.SplitPath(origin.Path)
	passed := ledger.Notice{Notice: n}
	// A branch further down finds its own number for the transaction.
	var tx txfile.TxNumber
	passed.For = &origin
	if origin.Path == "" {
		tx = origin.Tx
		passed.For = nil
		passed.About = &depend.Mark{Incarnation: uint64(origin.Incarnation), Tx: tx}
	}
	switch {
	case n.Call != nil:
		n.Call.Hops++
		passed.About = nil
	case n.Renumbered != nil:
		n.Renumbered.Tx = tx
		n.Renumbered.Until = 0
		passed.ByTrigger = n.Renumbered.ByTrigger
	case n.Reject != nil:
		passed.Reject = d.rejectOneStepDown(n.Reject, tx)
	}
	return passed
}

// rejectOneStepDown returns a reject from above for a node whose transaction has a number. Its changes are those that
// the branch made, which may reach beyond a narrower subset.
func (d *Distribution) rejectOneStepDown(r *protocol.Reject, tx txfile.TxNumber) *protocol.Reject {
	passed := &protocol.Reject{
		ID: r.ID + idStepPerBranch, State: r.State, Kind: r.Kind, Label: r.Label, Message: r.Message,
		Tx: tx, Above: true, Gone: r.Gone,
	}
	if !slices.ContainsFunc(d.plan.Tables, func(t *plan.Table) bool { return t.Narrowed }) {
		passed.Changes = r.Changes
	}
	return passed
}

// addNewsFromAbove completes the control part of an incarnation's file. Even a hub that has ceased to be a branch
// must tell its nodes that its verdicts are final.
func (d *Distribution) addNewsFromAbove(control *protocol.Down, node *ledger.Node, i *ledger.Incarnation) error {
	var verdicts txfile.Cycle
	if d.above.branch != nil && (i.Tally.Transactions > 0 || control.Refresh) {
		verdicts = d.cycle()
	}
	control.Provisional = i.TakeProvisional(cmp.Or(d.above.provisional, d.cycle()+1), verdicts)
	if d.above.branch == nil || !control.Refresh {
		return nil
	}
	standing, err := d.above.branch.RejectsFromAbove(node.Name)
	if err != nil {
		return err
	}
	batch := newNoticeBatch(node, i)
	for _, n := range standing {
		batch.add(d.oneStepDown(n))
	}
	control.Notices = append(control.Notices, batch.notices...)
	return nil
}
