package office

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/inbox"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// Revoke ends the keys of nodes for good. Their rejects stay. What they have
// delivered, and the hub has not applied, becomes rejects of rejects.CauseRevoked.
// Of what arrives later, a limited amount becomes rejects of
// rejects.CauseAfterRevocation; revoking a node again renews that limit, and ends
// the keys that wait to be admitted under its name.
func (ns *Nodes) Revoke(ctx context.Context, nodes ...string) error {
	ns.fetchMirrored(ctx, nodes)
	uploads, unlisted := ns.mailbox.listUploads(ctx)
	var delivered map[string]bool
	err := ns.writer.transact(ctx, func(v *view) error {
		delivered = map[string]bool{}
		if err := v.markRegistryChanged(); err != nil {
			return err
		}
		return v.changeNodes(nodes, func(n *ledger.Node) error {
			if n.State == ledger.Revoked {
				revokeAgain(n)
				return nil
			}
			revocation, err := v.ledger.NodeKeys().Revoke(n)
			if err != nil {
				return err
			}
			n.MarkRevoked()
			revocation.Unlisted = unlisted != nil
			recordDeliveries(revocation, n, uploads, delivered)
			return nil
		})
	})
	if err != nil {
		return err
	}
	if unlisted == nil {
		ns.pipeline.removeWithdrawn(ctx)
		ns.notices.update(ctx, nodes)
	}
	unread := unlisted
	if len(delivered) > 0 {
		unread = ns.rejectDelivered(ctx, delivered)
	}
	if unread != nil {
		const holds = "the revocation holds, and a later cycle makes rejects of any work that was delivered"
		ns.options.Warn(fmt.Errorf("%s: %w", holds, unread))
	}
	return nil
}

// revokeAgain renews the limit on a revoked node's late work. If the hub has never known a key of the
// node, it also refuses the keys that wait. Otherwise the order may only repeat a revocation that the
// hub already has, and a key that waits is then the node's replacement.
func revokeAgain(n *ledger.Node) {
	if revocation := n.Revocation(n.KeyID); revocation != nil {
		revocation.Late = ledger.Tally{}
	}
	if n.KeyID == 0 && len(n.EndedKeys) == 0 {
		n.RefuseApplicants()
	}
}

// recordDeliveries lists in a revocation the uploads that came under the node's key, and adds them to names.
func recordDeliveries(revocation *ledger.Revocation, n *ledger.Node, uploads []mailbox.Entry, names map[string]bool) {
	revocation.Delivered = deliveriesOf(n, uploads)
	for _, d := range revocation.Delivered {
		from := txfile.Address{Node: n.Name, Incarnation: d.Incarnation, Direction: txfile.Up}
		names[mailbox.Name(from, d.Position)] = true
	}
}

// deliveriesOf returns the uploads that came under the node's key, without notes.
func deliveriesOf(n *ledger.Node, uploads []mailbox.Entry) (found []ledger.Delivery) {
	for _, entry := range uploads {
		from, at, ok := mailbox.Parse(entry.Name)
		if ok && from.Node == n.Name && ledger.KeyID(from.Incarnation) == n.KeyID && at.Number > 0 {
			found = append(found, ledger.Delivery{Incarnation: from.Incarnation, Position: at, Size: entry.Size})
		}
	}
	return found
}

// rejectDelivered makes rejects of the named uploads now, since whoever has the
// device may be able to remove them. That writes to no table of the user's, and so
// need not wait for capture to be whole.
func (ns *Nodes) rejectDelivered(ctx context.Context, names map[string]bool) error {
	box, err := ns.mailbox.open(ctx)
	if err != nil {
		return err
	}
	return ns.writer.locked(ctx, func() error {
		p, state, _, err := ns.store.readInstalled(ctx)
		if err != nil {
			return err
		}
		boxes := []mailbox.Mailbox{filteredMailbox{box, names}}
		_, err = inbox.Apply(ctx, ns.pipeline.applyConfig(p, state), boxes, nil, ns.options.Warn)
		return err
	})
}

// filteredMailbox is a mailbox that lists only the named files.
type filteredMailbox struct {
	mailbox.Mailbox
	names map[string]bool
}

func (s filteredMailbox) List(ctx context.Context, folder string) ([]mailbox.Entry, error) {
	entries, err := s.Mailbox.List(ctx, folder)
	return slices.DeleteFunc(entries, func(entry mailbox.Entry) bool { return !s.names[entry.Name] }), err
}
