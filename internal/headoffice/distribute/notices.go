package distribute

import (
	"cmp"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
)

const (
	// maxNoticeBytes bounds the bytes of calls and results in one file. The rest follow in the next file.
	maxNoticeBytes = 24 << 20
	// noticeOverhead is the bytes that a notice takes beside its texts.
	noticeOverhead = 64
	// maxTriggerKeys bounds the new keys in one file of rows that triggers inserted. A key cannot wait
	// for the next file, so the node is not told of the rest. The hub still follows them.
	maxTriggerKeys = 50_000
)

// takeNotices returns the notices that an incarnation has not been sent, as far as they fit in one file.
// It advances the incarnation's LastNoticeSent past them.
func (d *Distribution) takeNotices(node *ledger.Node, i *ledger.Incarnation) ([]protocol.Notice, error) {
	if err := d.ledger.Notices().MarkSent(node.ID, node.Name, d.cycle()); err != nil {
		return nil, err
	}
	batch := newNoticeBatch(node, i)
	if err := d.ledger.Notices().After(node.ID, i.LastNoticeSent, batch.add); err != nil {
		return nil, err
	}
	i.LastNoticeSent = batch.through

	notices := batch.notices
	filter := rejects.Filter{IDs: batch.rejectIDs}
	switch {
	case i.NeedsRefresh:
		var err error
		notices, err = d.withoutAnsweredCalls(node, batch)
		if err != nil {
			return nil, err
		}
		filter = rejects.Filter{Node: node.Name, Closed: true}
	case len(batch.rejectIDs) == 0:
		return notices, nil
	}
	ofRejects, err := d.rejectNotices(node, batch.history, filter)
	if err != nil {
		return nil, err
	}
	return append(notices, ofRejects...), nil
}

// noticeBatch chooses, among a node's stored notices, those that go into one incarnation's file.
type noticeBatch struct {
	node *ledger.Node
	// history places the incarnation among the node's transactions. An incarnation is told only of the
	// transactions that it shares with the incarnation that sent them.
	history depend.Writer

	notices []protocol.Notice
	// rejectIDs has the rejects that have news. Their notices are made from the rejects as they are now.
	rejectIDs []int64
	// through is the id of the last notice up to which none has been left for the next file.
	through int64
	// received has the calls in the batch that the node has had before.
	received map[int64]bool

	bytes       int
	triggerKeys int
}

func newNoticeBatch(node *ledger.Node, i *ledger.Incarnation) *noticeBatch {
	return &noticeBatch{
		node:     node,
		history:  depend.Writer{Incarnation: uint64(i.ID), Tx: i.Txs, Parted: node.ForkPoints[uint64(i.ID)]},
		through:  node.LastNotice,
		received: map[int64]bool{},
	}
}

// add takes a notice, drops it, or leaves it for the next file.
func (b *noticeBatch) add(n ledger.Notice) {
	b.shareReject(&n)
	switch {
	case n.RejectID != 0:
		b.rejectIDs = append(b.rejectIDs, n.RejectID)
		return
	case n.About != nil && !b.history.Saw(*n.About):
		return
	case n.ByTrigger && b.triggerKeys == maxTriggerKeys:
		return
	case n.Renumbered != nil:
		if n.ByTrigger {
			b.triggerKeys++
		}
		n.Renumbered.Until = cmp.Or(n.Renumbered.Until, n.Cycle)
	case b.bytes > maxNoticeBytes:
		b.through = min(b.through, n.ID-1)
		return
	case n.Reject != nil:
		b.bytes += noticeOverhead + 2*len(n.Reject.Changes)
		n.Reject.Until = n.Cycle
	case n.Result != nil:
		b.bytes += noticeOverhead + 2*len(n.Result.Result)
	case n.Call != nil:
		b.bytes += noticeOverhead + 2*len(n.Call.Args)
		b.received[n.Call.ID] = n.ID <= b.node.AckedNotice
	}
	b.notices = append(b.notices, n.Notice)
}

// shareReject fits a reject from above for an incarnation that lacks its transaction, since all of a holder's
// incarnations list its rejects. To this incarnation, the transaction's number means other work.
func (b *noticeBatch) shareReject(n *ledger.Notice) {
	if n.Reject != nil && n.About != nil && b.node.IsOfHolder(n.About.Incarnation) && !b.history.Saw(*n.About) {
		n.Reject.Tx = 0
		n.About = nil
	}
}

// withoutAnsweredCalls returns a batch's notices less the calls that a restored or copied node must not run again.
// A request that an application has deleted counts as answered, once the node has had its call.
func (d *Distribution) withoutAnsweredCalls(node *ledger.Node, batch *noticeBatch) ([]protocol.Notice, error) {
	var kept []protocol.Notice
	for _, n := range batch.notices {
		if n.Call == nil {
			kept = append(kept, n)
			continue
		}
		state, err := d.ledger.Requests().CallState(protocol.PathOf(node.Name, n.For), n.Call.ID)
		if err != nil {
			return nil, err
		}
		isDeleted := state == ""
		if state == protocol.Pending || isDeleted && !batch.received[n.Call.ID] {
			kept = append(kept, n)
		}
	}
	return kept, nil
}
