package node

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// account returns what the node can tell a restored hub of the past that it has lost.
func (n *Node) account() (*protocol.Account, error) {
	rejected, err := n.rejected()
	if err != nil {
		return nil, err
	}
	keys, err := n.newKeys()
	if err != nil {
		return nil, err
	}
	names, err := n.lostNames()
	return &protocol.Account{
		Cycle: n.state.LostAt, Settled: n.state.Verdicts, Rejected: rejected,
		NewKeys: keys, Names: append(names, protocol.NamesOf(n.schema)),
	}, err
}

// endedNews is how long a node names newly ended keys in its notes. A standby that lags
// so hears of them at the node's first call, before it sends anything more under them.
const endedNews = 24 * time.Hour

// hearEnded takes in what a file of the hub's says of the keys that it last ended.
func (n *Node) hearEnded(ended []byte) {
	s := n.state
	switch {
	case ended != nil && !bytes.Equal(ended, s.Ended):
		s.Ended, s.EndedHeard = ended, n.Now()
	case n.Now().Sub(s.EndedHeard).Abs() > endedNews:
		s.EndedHeard = time.Time{}
	}
}

// endedToTell returns those keys if the hub may not know of them.
func (n *Node) endedToTell() []byte {
	if n.state.EndedHeard.IsZero() && n.state.LostAt == 0 {
		return nil
	}
	return n.state.Ended
}

// addAccount puts into a note what a restored hub needs: the ended keys, and from the hub's word
// of a restore until the refresh, the account.
func (n *Node) addAccount(note *txfile.Header) (err error) {
	if n.state.LostAt == 0 && n.endedToTell() == nil {
		return nil
	}
	var up protocol.Up
	if err := protocol.Decode(note.Control, &up); err != nil {
		return err
	}
	up.Ended = n.endedToTell()
	if n.state.LostAt != 0 {
		up.Account, err = n.account()
	}
	note.Control = protocol.Encode(up)
	return err
}

// rejected lists the node's transactions that were rejects, but for those that were only
// held, and then applied.
func (n *Node) rejected() (all []protocol.PastReject, err error) {
	spans, err := n.db.RejectedSpans(0)
	if err != nil {
		return nil, err
	}
	txs, err := n.db.RejectedTxs()
	if err != nil {
		return nil, err
	}
	for _, next := range txs {
		next.Parts = pastParts(spans[next.First])
		if len(all) > 0 && continuesRun(all[len(all)-1], next) {
			all[len(all)-1].Last = next.Last
		} else {
			all = append(all, next)
		}
	}
	if excess := len(all) - protocol.MaxRejected; excess > 0 {
		// The oldest are summed up, and a person decides on all that lies between them.
		all[excess] = protocol.PastReject{First: all[0].First, Last: all[excess].Last}
		all = all[excess:]
	}
	return all, nil
}

// continuesRun reports whether one entry can stand for a run of rejects and for the next reject.
func continuesRun(run, next protocol.PastReject) bool {
	alike := run.State == next.State && run.Kind == next.Kind && run.Until == next.Until
	return alike && run.Last+1 == next.First && next.State != string(rejects.Split)
}

// newKeys lists the latest that the hub has given to the node's rows, oldest first. If there are
// too many, those of triggers' rows give way.
func (n *Node) newKeys() (all []protocol.Renumbered, err error) {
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

func (n *Node) lostNames() (names []protocol.Names, err error) {
	stored, found, err := n.db.Document("lost names")
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, nil
	}
	err = json.Unmarshal([]byte(stored), &names)
	return names, err
}

// keepLostNames remembers the node's schema, which it leaves at a cycle.
func (n *Node) keepLostNames(cycle uint64) error {
	all, err := n.lostNames()
	if err != nil {
		return err
	}
	names := protocol.NamesOf(n.schema)
	names.Before = cycle
	all = append(all, names)
	return n.write("lost names", all[max(len(all)-maxLostNames, 0):], "")
}
