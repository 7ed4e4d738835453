package distribute

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/plan"
	"github.com/satchel/satchel/txfile"
)

// A file that waits for a node may hold what the rules, a list or a parameter have
// since taken from that node. The cycle that takes it then withdraws all the node's
// waiting files, and sends a refresh in their place. The node may have applied some
// of them without the hub having heard yet, so the refresh follows on from any.

// findWithdrawals turns to a refresh each recipient whose waiting files must be withdrawn.
func (cy *cycle) findWithdrawals() error {
	shortened := cy.shortenedLists()
	if !cy.Plan.Fresh && len(shortened) == 0 {
		return nil
	}
	candidates, err := cy.candidates(slices.Sorted(maps.Keys(shortened)))
	if err != nil {
		return err
	}
	resends := slices.ContainsFunc(cy.Plan.Tables, func(t *plan.Table) bool { return len(t.Resend) > 0 })
	reader := newQueueReader(cy)
	for _, r := range candidates {
		narrowed := narrowedTables(cy.Plan, shortened[r.Node])
		reshaped := resends || r.SentSchema != cy.Plan.Node.Version
		if r.Last == r.Acked || len(narrowed) == 0 && !reshaped {
			continue
		}
		waiting, err := reader.read(r.Incarnation, narrowed)
		if err != nil {
			return err
		}
		if waiting.outdated {
			cy.withdraw(r, waiting)
		}
	}
	for _, p := range cy.outbox.pieces {
		p.recipients = slices.DeleteFunc(p.recipients, func(r *recipient) bool { return r.Detached() })
	}
	return nil
}

// shortenedLists returns, by node, the lists that pair it with fewer values than before.
func (cy *cycle) shortenedLists() map[int64]map[string]bool {
	shortened := map[int64]map[string]bool{}
	for list, changed := range cy.frozen {
		for _, pairing := range changed {
			if pairing.Before == nil {
				continue
			}
			for _, node := range pairing.Before.Nodes {
				if pairing.Now.Has(node) {
					continue
				}
				if shortened[node] == nil {
					shortened[node] = map[string]bool{}
				}
				shortened[node][list] = true
			}
		}
	}
	return shortened
}

// candidates returns the recipients, and the other incarnations of the given nodes.
func (cy *cycle) candidates(nodes []int64) ([]*recipient, error) {
	addressed := map[int64]bool{}
	for _, r := range cy.recipients {
		addressed[r.Node] = true
	}
	others, err := cy.ledger.Incarnations(slices.DeleteFunc(nodes, func(node int64) bool { return addressed[node] })...)
	candidates := slices.Clone(cy.recipients)
	for _, i := range others {
		if !i.Dormant {
			candidates = append(candidates, &recipient{Incarnation: i})
		}
	}
	return candidates, err
}

// narrowedTables returns those of which a node may lose rows that have not changed.
// shortened has the lists that give it fewer values.
func narrowedTables(p *plan.Plan, shortened map[string]bool) map[txfile.TableID]bool {
	narrowed := map[txfile.TableID]bool{}
	narrows := func(r plan.Rule) bool { return shortened[r.List] || narrowed[r.Via] }
	for _, t := range p.Tables {
		// The plan does not say whether a query is the one that it was.
		rewritten := p.Fresh && (t.RulesChanged() || t.Query != nil || t.Reload && len(t.Was) == 0)
		if rewritten || slices.ContainsFunc(t.Was, narrows) {
			narrowed[t.ID] = true
		}
	}
	return narrowed
}

// withdraw starts a recipient's chain of files again from its last acknowledgement.
func (cy *cycle) withdraw(r *recipient, waiting *queue) {
	r.Withdraw(waiting.positions, waiting.leases)
	r.Next.Restored = r.Next.Restored || waiting.restored
	cy.withdrawn = append(cy.withdrawn, r.Incarnation)
	if !slices.Contains(cy.recipients, r) {
		cy.recipients = append(cy.recipients, r)
	}
}

// dropWithdrawn makes litter of the files that findWithdrawals has withdrawn.
func (cy *cycle) dropWithdrawn() error {
	for _, i := range cy.withdrawn {
		if err := cy.ledger.DropFiles(i, cy.record.Number); err != nil {
			return err
		}
	}
	return nil
}
