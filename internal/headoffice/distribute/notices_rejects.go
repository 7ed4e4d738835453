package distribute

import (
	"fmt"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/depend"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// A node gets a copy of each of its rejects, for its application to show. These limits cut the copies.
// The hub's own reject is always whole.
const (
	// maxAllCopiesBytes bounds the values of all copies in one file, but each copy may have minCopyBytes.
	maxAllCopiesBytes = 4 << 20
	minCopyBytes      = 1024
	// Once the notices of rejects in one file take maxRejectNoticeBytes, the rest go without their texts.
	maxRejectNoticeBytes = 8 << 20
)

// rejectNotices returns a notice for each of a node's rejects that the filter selects. history is that of
// the incarnation which gets the notices.
func (d *Distribution) rejectNotices(node *ledger.Node, history depend.Writer, filter rejects.Filter,
) ([]protocol.Notice, error) {
	found, err := d.ledger.Rejects().Select(filter)
	if err != nil {
		return nil, err
	}
	var notices []protocol.Notice
	valueBytesLeft := maxAllCopiesBytes
	noticeBytesLeft := maxRejectNoticeBytes
	for _, reject := range found {
		inherited := node.Inherits(reject)
		if !inherited && !node.IsOfHolder(reject.Writer.Incarnation) {
			continue // the reject is the work of whoever had the name before
		}
		notice := describeReject(reject, history)
		switch {
		// A split reject's changes are in the tables, or in its parts. An inherited one had another subset.
		case reject.State == rejects.Split || inherited:
			notice.Changes = "[]"
		case noticeBytesLeft > 0:
			changes := func(each func(txfile.Change) error) error {
				return txfile.Each(d.ledger.Rejects().Changes(reject), each)
			}
			budget := min(valueBytesLeft, protocol.MaxShownBytes)
			notice.Changes, err = protocol.ShowChanges(d.plan.Node, changes, budget)
			if err != nil {
				return nil, err
			}
			noticeBytesLeft -= len(protocol.Encode(notice))
		default:
			notice.Label = ""
			notice.Message = ""
			notice.Changes = fmt.Sprintf(`[{"more":%d}]`, reject.Changes)
		}
		valueBytesLeft = max(valueBytesLeft-len(notice.Changes), minCopyBytes)
		notices = append(notices, protocol.Notice{Reject: notice, For: reject.Relayed})
	}
	return notices, nil
}

// describeReject returns a reject's notice without its changes. The notice names the rejected transaction
// only to an incarnation whose history has that transaction.
func describeReject(reject *ledger.Reject, history depend.Writer) *protocol.Reject {
	notice := &protocol.Reject{
		ID:      reject.ID,
		State:   string(reject.State),
		Kind:    string(reject.Kind),
		Label:   reject.Label,
		Message: reject.Message,
		AtNode:  reject.Site == rejects.AtNode,
	}
	transaction := depend.Mark{Incarnation: reject.Writer.Incarnation, Tx: reject.Writer.Tx}
	if !reject.Apart && history.Saw(transaction) {
		notice.Tx = reject.Writer.Tx
		notice.Until = reject.Until
	}
	if part := reject.Part; part != nil {
		notice.Part = &protocol.Span{First: part.First, Last: part.Last}
	}
	return notice
}
