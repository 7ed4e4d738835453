package node

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
)

// The hub may split a rejected transaction. Its row in satchel_rejects is then in state "split",
// and each part that was not applied has a row of its own, and one in satchel_parts.

// stateOfChange returns that of the reject which holds a change of its transaction, or "" if none does.
func stateOfChange(spans []store.RejectedSpan, number int) rejects.State {
	for _, span := range spans {
		if span.Has(number) {
			return span.State
		}
	}
	return ""
}

// pastParts returns those of a split transaction's parts that are rejects, or were applied by an operator.
func pastParts(spans []store.RejectedSpan) (parts []protocol.PastPart) {
	for _, span := range spans {
		if span.Part && !span.OnlyHeld {
			parts = append(parts, protocol.PastPart{Span: span.Span, State: string(span.State)})
		}
	}
	return parts
}
