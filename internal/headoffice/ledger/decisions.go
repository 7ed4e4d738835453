package ledger

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Decision says that an operator has closed the rejects of an incarnation's transactions from
// First to Last. A restore may come before their node has even been told that they were rejects.
type Decision struct {
	Node        string             `json:"Node"`
	Incarnation txfile.Incarnation `json:"Incarnation"`
	First       txfile.TxNumber    `json:"First"`
	Last        txfile.TxNumber    `json:"Last"`
	// Correction is the JSON of the correction with which the rejects were applied, or empty. It may hold values, and
	// so stays out of the mailbox.
	Correction string `json:"Correction,omitempty"`
	// At is in Unix seconds.
	At int64 `json:"At"`
}

// Precedes reports whether next continues this decision, so that the two can be joined.
func (d Decision) Precedes(next Decision) bool {
	return d.Incarnation == next.Incarnation && d.Last+1 == next.First && d.Correction == next.Correction
}

// CorrectionOf returns the correction with which an operator applied a transaction before a restore, or nil.
func (i *Incarnation) CorrectionOf(tx txfile.TxNumber) *rejects.Correction {
	for _, d := range slices.Backward(i.Corrections) {
		if tx < d.First || tx > d.Last {
			continue
		}
		var c rejects.Correction
		if err := json.Unmarshal([]byte(d.Correction), &c); err == nil {
			return &c
		}
	}
	return nil
}

// RecallDecisions marks the decided transactions that the hub has yet to receive, so that they become rejects
// again and are not applied.
func (s IncarnationStore) RecallDecisions(decisions []Decision) error {
	byNode := map[string][]Decision{}
	for _, d := range decisions {
		byNode[d.Node] = append(byNode[d.Node], d)
	}
	for name, decisions := range byNode {
		id, err := s.nodes().IDOf(name)
		if err != nil {
			return err
		}
		incarnations, err := s.OfNodes(id)
		if err != nil {
			return err
		}
		for _, i := range incarnations {
			if err := s.recallDecisionsOf(i, decisions); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s IncarnationStore) recallDecisionsOf(i *Incarnation, decisions []Decision) error {
	var rejected []protocol.PastReject
	for _, d := range decisions {
		if d.Incarnation == i.ID && d.Last > i.Txs {
			rejected = append(rejected, protocol.PastReject{First: d.First, Last: d.Last})
			if d.Correction != "" && !slices.Contains(i.Corrections, d) {
				i.Corrections = append(i.Corrections, d)
			}
		}
	}
	if len(rejected) == 0 {
		return nil
	}
	i.RecallRejects(rejected)
	return s.Save(i)
}
