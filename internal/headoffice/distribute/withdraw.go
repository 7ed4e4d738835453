package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/txfile"
)

// A file that waits for a node may hold what the rules, a list or a parameter have
// since taken from that node. All the node's waiting files are then withdrawn, and a
// refresh takes their place. The node may have applied some of them without the hub
// having heard yet, so the refresh follows on from any.
//
// A row that leaves a node by its own values withdraws nothing. That is everyday work,
// and a node's last file is nearly always unacknowledged, so it would cost most cycles
// a reading of the waiting files, and many nodes a refresh.

// narrowing is what routing has taken from the nodes.
type narrowing struct {
	plan *plan.Plan
	// shortened has, by node, the lists that pair it with fewer values than before.
	shortened map[int64]map[string]bool
	losses    []ledger.Loss
}

func newNarrowing(p *plan.Plan, frozen map[string][]access.Pairing, losses []ledger.Loss) narrowing {
	n := narrowing{plan: p, shortened: map[int64]map[string]bool{}, losses: losses}
	for list, changed := range frozen {
		for _, pairing := range changed {
			if pairing.Before == nil {
				continue
			}
			for _, node := range pairing.Before.Nodes {
				if pairing.Now.Has(node) {
					continue
				}
				if n.shortened[node] == nil {
					n.shortened[node] = map[string]bool{}
				}
				n.shortened[node][list] = true
			}
		}
	}
	return n
}

// tables returns those of which a node may lose rows that have not changed.
func (n narrowing) tables(node int64) map[txfile.TableID]bool {
	narrowed := map[txfile.TableID]bool{}
	narrows := func(r plan.Rule) bool { return n.shortened[node][r.List] || narrowed[r.Via] }
	for _, t := range n.plan.Tables {
		// The plan does not say whether a query is the one that it was.
		rewritten := n.plan.Fresh && (t.RulesChanged() || t.Query != nil || t.Reload && len(t.Was) == 0)
		if rewritten || slices.ContainsFunc(t.Was, narrows) {
			narrowed[t.ID] = true
		}
	}
	return narrowed
}

// withdrawOutdated turns to a refresh, and returns, each candidate whose waiting files
// hold what it may no longer have. It stores nothing.
func (n narrowing) withdrawOutdated(l ledger.Ledger, state *ledger.State, candidates []*ledger.Incarnation) (
	withdrawn []*ledger.Incarnation, err error,
) {
	resends := slices.ContainsFunc(n.plan.Tables, func(t *plan.Table) bool { return len(t.Resend) > 0 })
	reader := newQueueReader(l, state, n)
	for _, i := range candidates {
		narrowed := n.tables(i.Node)
		reshaped := resends || i.SentSchema != n.plan.Node.Version
		if !hasWaitingFiles(i) || len(narrowed) == 0 && !reshaped {
			continue
		}
		waiting, err := reader.read(i, narrowed, false)
		if err != nil {
			return nil, err
		}
		if waiting.outdated {
			waiting.withdrawFrom(i)
			withdrawn = append(withdrawn, i)
		}
	}
	return withdrawn, nil
}

func hasWaitingFiles(i *ledger.Incarnation) bool { return !i.Dormant && i.LastSent != i.Acked }

// withdrawFrom starts an incarnation's chain of files again from its last acknowledgement.
func (q *queue) withdrawFrom(i *ledger.Incarnation) {
	i.Withdraw(q.positions, q.leases)
	i.Next.Restored = i.Next.Restored || q.restored
}

// WithdrawAll withdraws an incarnation's waiting files, whatever they hold. They become
// litter. The caller saves the incarnation.
func WithdrawAll(l ledger.Ledger, state *ledger.State, i *ledger.Incarnation) error {
	if !hasWaitingFiles(i) {
		return nil
	}
	waiting, err := newQueueReader(l, state, narrowing{}).read(i, nil, true)
	if err != nil {
		return err
	}
	waiting.withdrawFrom(i)
	return dropFiles(l, i)
}

// dropFiles makes litter of the files that have been withdrawn from an incarnation.
func dropFiles(l ledger.Ledger, i *ledger.Incarnation) error {
	if len(i.Withdrawn) == 0 {
		return nil
	}
	return l.Files().DropThrough(i, i.Withdrawn[len(i.Withdrawn)-1].Number)
}

// findWithdrawals makes a recipient of a refresh of each incarnation whose files are outdated.
func (cy *cycle) findWithdrawals() error {
	n := newNarrowing(cy.Plan, cy.frozen, cy.outbox.losses)
	if !cy.Plan.Fresh && len(n.shortened) == 0 {
		return nil
	}
	var candidates []*ledger.Incarnation
	addressed := map[int64]bool{}
	for _, r := range cy.recipients {
		candidates = append(candidates, r.Incarnation)
		addressed[r.Node] = true
	}
	var unaddressed []int64
	for node := range n.shortened {
		if !addressed[node] {
			unaddressed = append(unaddressed, node)
		}
	}
	slices.Sort(unaddressed)
	others, err := cy.ledger.Incarnations().OfNodes(unaddressed...)
	if err != nil {
		return err
	}
	cy.withdrawn, err = n.withdrawOutdated(cy.ledger, cy.state, append(candidates, others...))
	if err != nil {
		return err
	}
	for _, i := range cy.withdrawn {
		if !addressed[i.Node] {
			cy.recipients = append(cy.recipients, &recipient{Incarnation: i})
		}
	}
	for _, p := range cy.outbox.pieces {
		p.recipients = slices.DeleteFunc(p.recipients, func(r *recipient) bool { return r.Detached() })
	}
	return nil
}

func (cy *cycle) dropWithdrawn() error {
	for _, i := range cy.withdrawn {
		if err := dropFiles(cy.ledger, i); err != nil {
			return err
		}
	}
	return nil
}
