package node

import (
	"math"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
)

// The hub may split a rejected transaction. Its row in satchel_rejects is then in state "split",
// and each part that was not applied has a row of its own, and one in satchel_parts.

// hearPart records which changes of its transaction a reject holds.
func (n *Node) hearPart(r *protocol.Reject) error {
	if r.Part == nil {
		return n.exec("DELETE FROM satchel_parts WHERE reject = ?", r.ID)
	}
	return n.exec("INSERT OR REPLACE INTO satchel_parts VALUES (?, ?, ?)", r.ID, r.Part.First, r.Part.Last)
}

// rejectedSpan is a reject, as some or all of the changes of its transaction.
type rejectedSpan struct {
	protocol.Span
	state rejects.State
	until uint64
	// part is set unless it is the reject of the whole. onlyHeld is set if it just waited, and then was applied.
	part, onlyHeld bool
}

// rejectedSpans returns, by transaction, the rejects that the node first heard of from a cycle on.
// Those that were split are left out, since their parts stand for them.
func (n *Node) rejectedSpans(from uint64) (map[uint64][]rejectedSpan, error) {
	const sql = `SELECT tx, state, until, coalesce(first, 0), coalesce(last, ?), state = 'applied' AND message LIKE ?
		FROM satchel_rejects LEFT JOIN satchel_parts ON reject = id WHERE tx > 0 AND until >= ? AND state <> 'split' ORDER BY id`
	spans := map[uint64][]rejectedSpan{}
	return spans, n.conn.Query(sql, func(row []any) error {
		tx, first := uint64(row[0].(int64)), int(row[3].(int64))
		spans[tx] = append(spans[tx], rejectedSpan{
			Span:  protocol.Span{First: first, Last: int(row[4].(int64))},
			state: rejects.State(row[1].(string)), until: uint64(row[2].(int64)), part: first > 0, onlyHeld: row[5] == int64(1),
		})
		return nil
	}, math.MaxInt32, rejects.WasHeld+"%", from)
}

// stateOfChange returns that of the reject which holds a change of its transaction, or "" if none does.
func stateOfChange(spans []rejectedSpan, number int) rejects.State {
	for _, span := range spans {
		if span.Has(number) {
			return span.state
		}
	}
	return ""
}

// pastParts returns those of a split transaction's parts that are rejects, or were applied by an operator.
func pastParts(spans []rejectedSpan) (parts []protocol.PastPart) {
	for _, span := range spans {
		if span.part && !span.onlyHeld {
			parts = append(parts, protocol.PastPart{Span: span.Span, State: string(span.state)})
		}
	}
	return parts
}
