package node

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// hasAccount reports whether the node has anything to tell a hub that may be restored, or is to refresh it.
func (n *Node) hasAccount() bool { return n.state.expectsRefresh() || n.endedKeysToSend() != nil }

// addAccount puts into a note what a restored hub needs: the ended keys, and from the hub's notice
// of a restore until the refresh, the account. It also says what the node needs of any refresh that it expects.
func (n *Node) addAccount(note *txfile.Header) (err error) {
	if !n.hasAccount() {
		return nil
	}
	var up protocol.Up
	if err := protocol.Decode(note.Control, &up); err != nil {
		return err
	}
	up.EndedKeys = n.endedKeysToSend()
	if n.state.LostAt != 0 {
		up.Account, err = n.account()
		if err != nil {
			return err
		}
	}
	if err := n.addRefreshNeeds(&up); err != nil {
		return err
	}
	note.Control = protocol.Encode(up)
	return nil
}

// account returns what the node can tell a restored hub of the past that the hub has lost.
func (n *Node) account() (*protocol.Account, error) {
	rejected, err := n.pastRejects()
	if err != nil {
		return nil, err
	}
	keys, err := n.pastNewKeys()
	if err != nil {
		return nil, err
	}
	names, err := n.lostNames()
	if err != nil {
		return nil, err
	}
	return &protocol.Account{
		Cycle:    n.state.LostAt,
		Epoch:    n.state.LostEpoch,
		Decided:  n.state.Verdicts,
		Rejected: rejected,
		NewKeys:  keys,
		Names:    append(names, protocol.NamesOf(n.schema)),
	}, nil
}

// endedKeysPeriod is how long a node names newly ended keys in its notes. A standby that lags
// thus learns of them at the node's first call, before it sends anything more under them.
const endedKeysPeriod = 24 * time.Hour

// recordEndedKeys stores what a file of the hub's says of the keys that the hub last ended.
func (n *Node) recordEndedKeys(ended []byte) {
	s := n.state
	switch {
	case ended != nil && !bytes.Equal(ended, s.EndedKeys):
		s.EndedKeys = ended
		s.EndedKeysAt = n.now()
	case n.now().Sub(s.EndedKeysAt).Abs() > endedKeysPeriod:
		s.EndedKeysAt = time.Time{}
	}
}

// endedKeysToSend returns the ended keys if the hub may not know of them, and otherwise nil.
func (n *Node) endedKeysToSend() []byte {
	if n.state.EndedKeysAt.IsZero() && n.state.LostAt == 0 {
		return nil
	}
	return n.state.EndedKeys
}

// pastRejects lists the node's transactions that were rejects, but for those that were only
// held, and then applied.
func (n *Node) pastRejects() ([]protocol.PastReject, error) {
	spans, err := n.db.RejectedSpans(0)
	if err != nil {
		return nil, err
	}
	txs, err := n.db.RejectedTxs()
	if err != nil {
		return nil, err
	}
	for i := range txs {
		txs[i].Parts = pastParts(spans[txs[i].First])
	}
	return joinRuns(txs, protocol.MaxRejected), nil
}

// joinRuns joins consecutive rejects that are alike, and returns at most limit entries.
func joinRuns(txs []protocol.PastReject, limit int) (runs []protocol.PastReject) {
	for _, next := range txs {
		if len(runs) > 0 && continuesRun(runs[len(runs)-1], next) {
			runs[len(runs)-1].Last = next.Last
		} else {
			runs = append(runs, next)
		}
	}
	if excess := len(runs) - limit; excess > 0 {
		// The oldest are summed up, and a person decides on all that lies between them.
		runs[excess] = protocol.PastReject{First: runs[0].First, Last: runs[excess].Last}
		runs = runs[excess:]
	}
	return runs
}

// continuesRun reports whether one entry can stand for a run of rejects and for the next reject.
func continuesRun(run, next protocol.PastReject) bool {
	alike := run.State == next.State && run.Kind == next.Kind && run.Until == next.Until
	return alike && run.Last+1 == next.First && next.State != string(rejects.Split)
}

// pastParts returns the parts of a split transaction that are rejects, or were applied by an operator.
func pastParts(spans []store.RejectedSpan) (parts []protocol.PastPart) {
	for _, span := range spans {
		if span.Part && !span.OnlyHeld {
			parts = append(parts, protocol.PastPart{Span: span.Span, State: string(span.State)})
		}
	}
	return parts
}

// pastNewKeys lists the latest keys that the hub has given to the node's rows, oldest first. If there are
// too many, the keys of triggers' rows are left out first.
func (n *Node) pastNewKeys() (all []protocol.Renumbered, err error) {
	keys, err := n.db.LatestNewKeys(protocol.MaxNewKeys)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Backward(keys) {
		all = append(all, protocol.Renumbered{
			Table: key.Table, Tx: key.Tx, Until: key.Until,
			Old: protocol.EncodeKey([]any{key.Old}), New: protocol.EncodeKey([]any{key.New}),
		})
	}
	return all, nil
}

// maxLostNames is how many lost schemas a node remembers, for the files that it has kept.
const maxLostNames = 4

// lostNames returns the names and ids of the schemas that a restored hub has lost, oldest first.
func (n *Node) lostNames() (names []protocol.Names, err error) {
	stored, found, err := n.db.Document(lostNamesDocument)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, nil
	}
	err = json.Unmarshal([]byte(stored), &names)
	return names, err
}

// keepLostNames remembers the names and ids of the node's schema, which the node leaves at that cycle.
func (n *Node) keepLostNames(cycle txfile.Cycle) error {
	all, err := n.lostNames()
	if err != nil {
		return err
	}
	names := protocol.NamesOf(n.schema)
	names.Before = cycle
	all = append(all, names)
	return n.writeDocument(lostNamesDocument, all[max(len(all)-maxLostNames, 0):])
}
