package ledger

import (
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/txfile"
)

// Decision says that an operator has closed the rejects of an incarnation's transactions from
// First to Last. A restore may come before their node has even heard that they were rejects.
type Decision struct {
	Node        string             `json:"Node"`
	Incarnation txfile.Incarnation `json:"Incarnation"`
	First       uint64             `json:"First"`
	Last        uint64             `json:"Last"`
	// At is in Unix seconds.
	At int64 `json:"At"`
}

// RecallDecisions keeps the transactions that the hub has yet to get from applying themselves.
func (l Ledger) RecallDecisions(decisions []Decision) error {
	byNode := map[string][]Decision{}
	for _, d := range decisions {
		byNode[d.Node] = append(byNode[d.Node], d)
	}
	for name, decisions := range byNode {
		id, err := l.NodeID(name)
		if err != nil {
			return err
		}
		incarnations, err := l.Incarnations(id)
		if err != nil {
			return err
		}
		for _, i := range incarnations {
			if err := l.recallDecisions(i, decisions); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l Ledger) recallDecisions(i *Incarnation, decisions []Decision) error {
	var rejected []protocol.PastReject
	for _, d := range decisions {
		if d.Incarnation == i.ID && d.Last > i.Txs {
			rejected = append(rejected, protocol.PastReject{First: d.First, Last: d.Last})
		}
	}
	if len(rejected) == 0 {
		return nil
	}
	i.Recall(rejected)
	return l.SaveIncarnation(i)
}
