package distribute

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// recipient is an incarnation, and what this cycle has for it.
type recipient struct {
	incarnation *ledger.Incarnation
	pieces      []*piece
	// missed has the deferred pieces of the cycles that passed the recipient over.
	missed []*ledger.DeferredPiece
	// gotFile is set once the recipient has a new file.
	gotFile bool
	// onDemand is set if the recipient is served for its own call, and not by a cycle.
	onDemand bool
	// inlineSize is the size of the pieces that are copied into the recipient's own file.
	inlineSize int64
	// digests are for a comparison of the node's rows with the hub's.
	digests map[txfile.TableID]protocol.Digests
	// kept describes the rows that the recipient's refresh leaves out.
	kept map[txfile.TableID]protocol.Kept
	// changedSums marks the rows of a refresh after a restore whose sums the hub has changed since.
	changedSums protocol.Bitmap
	// hasMoreNotices is set if some notices did not fit in the recipient's file.
	hasMoreNotices bool
}

// findRecipients finds the incarnations that this cycle concerns, and gives each piece its recipients.
func (d *Distribution) findRecipients() error {
	incarnations, err := d.concernedIncarnations()
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		if !i.Dormant {
			d.recipients = append(d.recipients, &recipient{incarnation: i})
		}
	}
	addressPieces(d.outbox.pieces, d.recipients)
	return nil
}

// concernedIncarnations reads the incarnations of the nodes that get rows or calls, or that need a file anyway.
// It does not read the others, so that a small cycle costs little in a large fleet.
func (d *Distribution) concernedIncarnations() ([]*ledger.Incarnation, error) {
	due, err := d.ledger.Incarnations().Due()
	if err != nil {
		return nil, err
	}
	everyone := d.plan.Fresh || len(d.crowded) > 0
	nodes, err := d.nodesWithNotices()
	if err != nil {
		return nil, err
	}
	var forMany []*piece
	for _, p := range d.outbox.pieces {
		if d.canDefer(p) {
			forMany = append(forMany, p)
			continue
		}
		everyone = everyone || p.audience.Except
		nodes = append(nodes, p.audience.Nodes...)
	}
	for _, i := range due {
		if i.NeedsFile {
			nodes = append(nodes, i.Node)
		}
	}
	d.lastDeferred, err = d.ledger.Deferred().LastCycle()
	if err != nil {
		return nil, err
	}
	if everyone {
		return d.ledger.Incarnations().All()
	}
	chosen, err := d.chooseAmongMany(forMany)
	if err != nil {
		return nil, err
	}
	nodes = append(nodes, chosen...)
	slices.Sort(nodes)
	return d.ledger.Incarnations().OfNodes(slices.Compact(nodes)...)
}

// nodesWithNotices returns the nodes that get a call, or news from above.
func (d *Distribution) nodesWithNotices() ([]engine.NodeID, error) {
	nodes, err := d.nodesWithNewsFromAbove()
	if err != nil {
		return nil, err
	}
	for _, call := range d.calls {
		name, _ := protocol.SplitPath(call.Node)
		node, err := d.ledger.Nodes().ByName(name)
		if err != nil {
			return nil, err
		}
		if node != nil {
			nodes = append(nodes, node.ID)
		}
	}
	return nodes, nil
}

// addressPieces gives each piece the recipients in its audience, but for those who have no use for a cycle's changes.
func addressPieces(pieces []*piece, recipients []*recipient) {
	attached := slices.DeleteFunc(slices.Clone(recipients), (*recipient).isDetached)
	byNode := map[engine.NodeID][]*recipient{}
	for _, r := range attached {
		byNode[r.incarnation.Node] = append(byNode[r.incarnation.Node], r)
	}
	for _, p := range pieces {
		if p.audience.Except {
			isExcepted := func(r *recipient) bool { return !p.audience.Has(r.incarnation.Node) || p.excludes(r) }
			p.recipients = slices.DeleteFunc(slices.Clone(attached), isExcepted)
			continue
		}
		for _, node := range p.audience.Nodes {
			p.recipients = append(p.recipients, byNode[node]...)
		}
		p.recipients = slices.DeleteFunc(p.recipients, p.excludes)
	}
}

func (r *recipient) isDetached() bool { return r.incarnation.Detached() }

// awaitsRefresh reports whether an incarnation needs a refresh that this cycle cannot send yet.
func awaitsRefresh(i *ledger.Incarnation) bool { return i.NeedsRefresh && !i.Refreshing() }
