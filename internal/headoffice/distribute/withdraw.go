package distribute

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

// A file that waits for a node may hold what the rules, a list or a parameter have since taken from that node.
// All the node's waiting files are then withdrawn, and a refresh takes their place. The node may have applied some
// of the files without the hub knowing yet, so the refresh can follow on from any of them.
//
// A row that leaves a node by its own values withdraws nothing. That is everyday work, and a node's last file is
// nearly always unacknowledged, so it would cost most cycles a reading of the waiting files, and many nodes a refresh.

// narrowing is what routing has taken from the nodes.
type narrowing struct {
	plan *plan.Plan
	// shortenedLists has, by node, the lists that no longer pair the node with some value.
	shortenedLists map[engine.NodeID]map[string]bool
	losses         *ledger.LossSet
}

func newNarrowing(p *plan.Plan, listChanges map[string][]access.Pairing, losses *ledger.LossSet) narrowing {
	n := narrowing{plan: p, shortenedLists: map[engine.NodeID]map[string]bool{}, losses: losses}
	for list, changed := range listChanges {
		for _, pairing := range changed {
			n.addPairing(list, pairing)
		}
	}
	return n
}

// addPairing records the nodes that a list no longer pairs with one value.
func (n narrowing) addPairing(list string, pairing access.Pairing) {
	if pairing.Before == nil {
		return
	}
	for _, node := range pairing.Before.Nodes {
		if pairing.Now.Has(node) {
			continue
		}
		if n.shortenedLists[node] == nil {
			n.shortenedLists[node] = map[string]bool{}
		}
		n.shortenedLists[node][list] = true
	}
}

// narrowedTables returns the tables of which a node may lose rows that have not changed.
func (n narrowing) narrowedTables(node engine.NodeID) map[txfile.TableID]bool {
	narrowed := map[txfile.TableID]bool{}
	narrows := func(r plan.Rule) bool { return n.shortenedLists[node][r.List] || narrowed[r.Via] }
	for _, t := range n.plan.Tables {
		// The plan does not say whether a query has changed, so every query counts as rewritten.
		rewritten := n.plan.Fresh && (t.RulesChanged() || t.Query != nil || t.Reload && len(t.Was) == 0)
		if rewritten || slices.ContainsFunc(t.Was, narrows) {
			narrowed[t.ID] = true
		}
	}
	return narrowed
}

// withdrawOutdated finds the candidates whose waiting files hold what they may no longer have, and marks
// them for a refresh. It stores nothing.
func (n narrowing) withdrawOutdated(l ledger.Ledger, state *ledger.State, candidates []*ledger.Incarnation,
) (withdrawn []*ledger.Incarnation, err error) {
	resendsColumns := slices.ContainsFunc(n.plan.Tables, func(t *plan.Table) bool { return len(t.Resend) > 0 })
	reader := newBacklogReader(l, state, n)
	for _, i := range candidates {
		narrowed := n.narrowedTables(i.Node)
		schemaChanged := resendsColumns || i.SentSchema != n.plan.Node.Version
		if !hasWaitingFiles(i) || len(narrowed) == 0 && !schemaChanged {
			continue
		}
		waiting := newBacklog(i.Node, narrowed)
		if err := reader.read(i, waiting); err != nil {
			return nil, err
		}
		if waiting.outdated {
			waiting.withdrawFrom(i)
			withdrawn = append(withdrawn, i)
		}
	}
	return withdrawn, nil
}

func hasWaitingFiles(i *ledger.Incarnation) bool { return !i.Dormant && !i.HasAllCycles() }

// WithdrawAll withdraws an incarnation's waiting files, whatever they hold. They become
// garbage. The caller saves the incarnation.
func WithdrawAll(l ledger.Ledger, state *ledger.State, i *ledger.Incarnation) error {
	if !hasWaitingFiles(i) {
		return nil
	}
	waiting := &backlog{node: i.Node, outdated: true}
	reader := newBacklogReader(l, state, narrowing{})
	if err := reader.read(i, waiting); err != nil {
		return err
	}
	waiting.withdrawFrom(i)
	return dropWithdrawnFiles(l, i)
}

// dropWithdrawnFiles makes garbage of the files that have been withdrawn from an incarnation.
func dropWithdrawnFiles(l ledger.Ledger, i *ledger.Incarnation) error {
	if len(i.Withdrawn) == 0 {
		return nil
	}
	last := i.Withdrawn[len(i.Withdrawn)-1]
	return l.Files().DropThrough(i, last.Cycle())
}

// findWithdrawals has this cycle refresh each incarnation whose waiting files are outdated.
func (d *Distribution) findWithdrawals() error {
	n := newNarrowing(d.plan, d.listChanges, &d.outbox.losses)
	if !d.plan.Fresh && len(n.shortenedLists) == 0 {
		return nil
	}
	var candidates []*ledger.Incarnation
	isRecipient := map[engine.NodeID]bool{}
	for _, r := range d.recipients {
		candidates = append(candidates, r.incarnation)
		isRecipient[r.incarnation.Node] = true
	}
	otherNodes := slices.Sorted(maps.Keys(n.shortenedLists))
	otherNodes = slices.DeleteFunc(otherNodes, func(node engine.NodeID) bool { return isRecipient[node] })
	others, err := d.ledger.Incarnations().OfNodes(otherNodes...)
	if err != nil {
		return err
	}
	candidates = append(candidates, others...)
	d.withdrawn, err = n.withdrawOutdated(d.ledger, d.state, candidates)
	if err != nil {
		return err
	}
	for _, i := range d.withdrawn {
		if !isRecipient[i.Node] {
			d.recipients = append(d.recipients, &recipient{incarnation: i})
		}
	}
	for _, p := range d.outbox.pieces {
		p.recipients = slices.DeleteFunc(p.recipients, (*recipient).isDetached)
	}
	return nil
}
