package office

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// noticeWriter tells nodes that sync through a folder that their keys are paused, ended or not yet
// admitted, since they get no answer there. It leaves a notice when an operator restricts a key, and
// again whenever that key's files turn up. Nothing depends on a notice, so a failure is a warning.
type noticeWriter struct {
	options Options
	store   *store
	mailbox *ownMailbox
}

// nodeKey names one key of a node.
type nodeKey struct {
	node string
	id   uint32
}

func (k nodeKey) address(hub txfile.HubID) txfile.Address {
	return txfile.Address{Hub: hub, Node: k.node, Incarnation: txfile.Incarnation(k.id) << 32}
}

// restrictionsOf returns the keys of a node that may not sync, each with the reason.
func restrictionsOf(n *ledger.Node) map[nodeKey]comms.Restriction {
	restrictions := map[nodeKey]comms.Restriction{}
	for _, id := range n.EndedKeys {
		restrictions[nodeKey{n.Name, id}] = comms.Revoked
	}
	for _, applicant := range n.Applicants {
		restrictions[nodeKey{n.Name, applicant.KeyID}] = comms.Waiting
	}
	switch n.State {
	case ledger.Paused:
		restrictions[nodeKey{n.Name, n.KeyID}] = comms.Paused
	case ledger.Revoked:
		restrictions[nodeKey{n.Name, n.KeyID}] = comms.Revoked
	}
	return restrictions
}

// leave puts a notice into a folder for each restricted key that is wanted. One failure does not stop the others.
func (nw *noticeWriter) leave(ctx context.Context, box mailbox.Mailbox, wanted func(nodeKey) bool) error {
	var state *ledger.State
	var nodes []*ledger.Node
	err := nw.store.read(ctx, func(v *view) (err error) {
		state = v.state
		nodes, err = v.ledger.Nodes().Restricted()
		return err
	})
	if err != nil {
		return err
	}
	var failures []error
	for _, n := range nodes {
		for key, restriction := range restrictionsOf(n) {
			if !wanted(key) {
				continue
			}
			if restriction == comms.Revoked {
				failures = append(failures, removeFilesFor(ctx, box, key.address(state.Hub)))
			}
			failures = append(failures, putNotice(ctx, box, state, key.address(state.Hub), restriction))
		}
	}
	return errors.Join(failures...)
}

// removeFilesFor removes all that waits for a key, even what the hub has forgotten in a restore.
func removeFilesFor(ctx context.Context, box mailbox.Mailbox, to txfile.Address) error {
	entries, err := box.List(ctx, mailbox.DownFolder(to.Node))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !mailbox.IsFor(entry.Name, to, txfile.Down) || entry.Name == comms.NoticeName(to) {
			continue
		}
		if err := box.Remove(ctx, entry.Name); err != nil {
			return err
		}
	}
	return nil
}

func putNotice(
	ctx context.Context, box mailbox.Mailbox, state *ledger.State, to txfile.Address, restriction comms.Restriction,
) error {
	notice := comms.Notice{Restriction: restriction, Epoch: state.Epoch(), Cycle: state.Cycle}
	content, err := notice.Seal(to, state.Key(to.Node, to.Incarnation))
	if err != nil {
		return err
	}
	return box.Put(ctx, comms.NoticeName(to), int64(len(content)), bytes.NewReader(content))
}

func (nw *noticeWriter) warnOfFailure(err error) {
	if err != nil {
		nw.options.Warn(fmt.Errorf("tell nodes through the folder whether they are paused or revoked: %w", err))
	}
}

// update brings the notices of the named nodes, in the hub's own folder, up to date.
func (nw *noticeWriter) update(ctx context.Context, names []string) {
	if !nw.mailbox.inBucket() {
		nw.warnOfFailure(nw.rewrite(ctx, names))
	}
}

// rewrite removes the notices of the nodes that are active again, and leaves notices for the others.
func (nw *noticeWriter) rewrite(ctx context.Context, names []string) error {
	box, err := nw.mailbox.open(ctx)
	if err != nil {
		return err
	}
	var free []txfile.Address
	err = nw.store.read(ctx, func(v *view) error {
		nodes, err := v.namedNodes(names)
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if n.State == ledger.Active {
				free = append(free, nodeKey{n.Name, n.KeyID}.address(v.state.Hub))
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, address := range free {
		if err := box.Remove(ctx, comms.NoticeName(address)); err != nil {
			return err
		}
	}
	return nw.leave(ctx, box, func(key nodeKey) bool { return slices.Contains(names, key.node) })
}

// listSenders returns the keys whose files are in the hub's own folder. The files of an ended key
// are removed when they are read, so a cycle lists the senders before it applies.
func (c *cycleRun) listSenders(ctx context.Context) map[nodeKey]bool {
	if c.hub.mailbox.inBucket() {
		return nil
	}
	entries, _ := c.boxes[0].List(ctx, mailbox.UpFolder) // applying reports a failure
	keys := map[nodeKey]bool{}
	for _, entry := range entries {
		if from, _, ok := mailbox.Parse(entry.Name); ok {
			keys[nodeKey{from.Node, ledger.KeyID(from.Incarnation)}] = true
		}
	}
	return keys
}

// notifyRestricted leaves notices in the hub's own folder for the restricted keys among the senders,
// and in a carried folder for all restricted keys whose files go on it.
func (c *cycleRun) notifyRestricted(ctx context.Context, senders map[nodeKey]bool) {
	if ctx.Err() != nil {
		return
	}
	notices := c.hub.notices
	if len(senders) > 0 {
		hasSent := func(key nodeKey) bool { return senders[key] }
		notices.warnOfFailure(notices.leave(ctx, c.boxes[0], hasSent))
	}
	if c.options.Via != "" {
		isCarried := func(key nodeKey) bool {
			return len(c.options.For) == 0 || slices.Contains(c.options.For, key.node)
		}
		notices.warnOfFailure(notices.leave(ctx, c.boxes[1], isCarried))
	}
}
