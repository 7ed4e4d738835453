package ledger

import "github.com/satchel/satchel/internal/model/protocol"

// Bulletin is what the hub tells all nodes alike. Each part goes to a node once,
// with its first file since that part changed.
type Bulletin struct {
	// URLs are the hub's addresses, since cycle URLsAt.
	URLs   []string `json:"URLs,omitempty"`
	URLsAt uint64   `json:"URLsAt,omitempty"`
	// Expired is, since cycle ExpiredAt, the last cycle that is both past `retain` and
	// in the last backup. Nodes keep the files that later cycles acknowledged.
	Expired   uint64 `json:"Expired,omitempty"`
	ExpiredAt uint64 `json:"ExpiredAt,omitempty"`
	// Reviewed is the time by the hub's Clock at which Expired was last worked out.
	Reviewed int64 `json:"Reviewed,omitempty"`
}

// Tell adds to a file's control part what has changed since the cycle of the
// file before it. A node that is refreshed, or has been upgraded, gets it all.
func (b Bulletin) Tell(control *protocol.Down, previous uint64) {
	if control.Refresh || control.Release != "" {
		previous = 0
	}
	if b.URLsAt > previous {
		urls := append([]string{}, b.URLs...)
		control.URLs = &urls
	}
	if b.ExpiredAt > previous {
		control.Expired = b.Expired
	}
}
