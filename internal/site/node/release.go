package node

import (
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// versions is what the node and its hub know of each other's Satchel, and of the hub's epoch.
type versions struct {
	// HubFormat is the highest version of any file that it has had from the hub.
	HubFormat int `json:"HubFormat,omitempty"`
	// Announced is the release that the hub has on record for it.
	Announced string `json:"Announced,omitempty"`
	// Epoch is the hub's latest that the node has had a file of.
	Epoch protocol.Epoch `json:"Epoch,omitzero"`
	// EndedHeard is when it heard of newly ended keys, for as long as that is news.
	EndedHeard time.Time `json:"EndedHeard,omitzero"`
}

// learnVersions takes in the header of a file from the hub.
func (v *versions) learnVersions(header txfile.Header, control *protocol.Down) {
	v.HubFormat = max(v.HubFormat, header.Version)
	v.Epoch = v.Epoch.Later(control.Epoch)
	// A refresh always says what the hub has on record, which after a restore may be nothing.
	if control.Release != "" || control.Refresh {
		v.Announced = control.Release
	}
}

// unannounced returns the node's release, unless the hub has it on record.
func (v *versions) unannounced() string {
	if v.Announced == protocol.Release() {
		return ""
	}
	return protocol.Release()
}
