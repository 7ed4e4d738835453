package node

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/txfile"
)

// lastCall is what every exchange with the hub changes. It is in a file beside the database, so
// that a sync with nothing to apply commits nothing. Nothing depends on the file: without it, the node
// asks all the hub's addresses again, and shows its last download as its last sync.
type lastCall struct {
	// Address and Cycle are the node's at the time. They tell whether the file belongs to this database.
	Address txfile.Address
	Cycle   txfile.Cycle
	// At is when comms last succeeded.
	At time.Time
	// Offered is the node's last file at that time.
	Offered txfile.Position
	// Line is what comms has found out about the URLs.
	Line comms.LineStats
	// URLs were the hub's addresses.
	URLs []string
}

// LastSync returns when comms last succeeded, or the zero time.
func (n *Node) LastSync() time.Time { return n.lastCall().At }

func (n *Node) lastCallFile() string { return n.path + "-call" }

// lastCall reads the file, and leaves out what no longer holds.
func (n *Node) lastCall() lastCall {
	var call lastCall
	content, _ := os.ReadFile(n.lastCallFile()) // a file that cannot be read counts as none
	err := json.Unmarshal(content, &call)
	if err != nil || call.Address != n.state.Address || call.Cycle > n.state.cycle() {
		return lastCall{At: n.state.LastSync}
	}
	if !slices.Equal(call.URLs, n.state.URLs) {
		call.Line.URL = ""
		call.Line.Answered = ""
	}
	return call
}

// saveLastCall writes the file. A failure is only worth a warning.
func (n *Node) saveLastCall(call lastCall) {
	if err := n.writeLastCall(call); err != nil {
		n.warn(fmt.Errorf("record the time of this sync: %w", err))
	}
}

func (n *Node) writeLastCall(call lastCall) error {
	call.Address = n.state.Address
	call.Cycle = n.state.cycle()
	call.URLs = n.state.URLs
	content, err := json.Marshal(call)
	if err != nil {
		return err
	}
	return disk.Overwrite(n.lastCallFile(), n.path, content)
}
