package ledger

import (
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// A restore may go forward: to a later backup, or to the database that an earlier restore replaced.
// Nodes that have followed the epochs in between then lack rows which nobody has deleted.

// CopyPoint is how far a copy of the hub had got: its last cycle, the entries in its log, and the id of its last
// request.
type CopyPoint struct {
	Cycle   txfile.Cycle `json:"Cycle,omitempty"`
	Logged  int          `json:"Logged,omitempty"`
	Request int64        `json:"Request,omitempty"`
}

func (p CopyPoint) before(other CopyPoint) bool {
	return p.Cycle < other.Cycle || p.Cycle == other.Cycle && p.Logged < other.Logged
}

func (l Ledger) copyPoint(s *State, p *plan.Plan) (CopyPoint, error) {
	request, err := queryInt(l.Tx, "SELECT max(id) FROM satchel_requests")
	if err != nil {
		return CopyPoint{}, err
	}
	point := CopyPoint{Cycle: s.Cycle, Request: request}
	logged, err := l.Tx.Logged(p.Capture())
	if err != nil {
		return point, err
	}
	for _, id := range logged {
		captured := p.Table(id).Captured()
		captured.Tests = nil
		err := l.Tx.Entries(captured, 0, func(engine.Entry) error {
			point.Logged++
			return nil
		})
		if err != nil {
			return point, err
		}
	}
	return point, nil
}

func (s *State) hasPartingOf(e protocol.Epoch) bool {
	return slices.ContainsFunc(s.Partings, func(b Parting) bool { return b.Epoch == e })
}

// Rewound is a lost epoch that went on from an older copy than this history did. Shared is that copy's last cycle.
type Rewound struct {
	Epoch  protocol.Epoch `json:"Epoch"`
	Shared txfile.Cycle   `json:"Shared"`
}

// HasStartOf reports whether this history is known to have everything that the hub had when an epoch began.
func (s *State) HasStartOf(e protocol.Epoch) bool {
	return s.hasPartingOf(e) || slices.Contains(s.Covered, e)
}

// addReplaced adds the replaced epochs to Covered and Rewound, by how the copy that they went on from compares with
// the copy that this history went on from.
func (s *State) addReplaced(replaced []Parting) {
	var common protocol.Epoch
	for len(replaced) > 0 && s.hasPartingOf(replaced[0].Epoch) {
		common = replaced[0].Epoch
		replaced = replaced[1:]
	}
	if len(replaced) == 0 || replaced[0].Unconfirmed {
		return
	}
	theirs, ours := replaced[0].Copy, s.PartingFrom(common).Copy
	if !ours.before(theirs) {
		s.Covered = append(s.Covered, replaced[0].Epoch)
		s.Covered = s.Covered[max(len(s.Covered)-maxPartings, 0):]
	}
	if !theirs.before(ours) {
		return
	}
	for _, b := range replaced {
		s.Rewound = append(s.Rewound, Rewound{Epoch: b.Epoch, Shared: replaced[0].Copy.Cycle})
	}
	s.Rewound = s.Rewound[max(len(s.Rewound)-maxPartings, 0):]
}
