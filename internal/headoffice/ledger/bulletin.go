package ledger

import (
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// Bulletin is what the hub tells all nodes alike. Each part goes to a node once,
// with its first file since that part changed.
type Bulletin struct {
	// URLs are the hub's addresses.
	URLs []string `json:"URLs,omitempty"`
	// URLsAt is the cycle in which URLs last changed.
	URLsAt txfile.Cycle `json:"URLsAt,omitempty"`
	// Expired is the last cycle that is both past `retain` and in the last backup. Nodes keep the files that later
	// cycles acknowledged.
	Expired txfile.Cycle `json:"Expired,omitempty"`
	// ExpiredAt is the cycle in which Expired last changed.
	ExpiredAt txfile.Cycle `json:"ExpiredAt,omitempty"`
	// Reviewed is the time by the hub's Clock at which Expired was last worked out.
	Reviewed int64 `json:"Reviewed,omitempty"`
}

// AddTo adds to a file's control part what has changed since the cycle of the previous file. A node that is
// refreshed, or has been upgraded, gets the whole bulletin.
func (b Bulletin) AddTo(control *protocol.Down, previous txfile.Cycle) {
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
