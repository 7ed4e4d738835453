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
// that a sync with nothing to apply commits nothing. Nothing depends on it: without it, the node
// asks all the hub's addresses again, and shows its last download as its last sync.
type lastCall struct {
	// Address and Cycle are the node's at the time. They tell whether the file is this database's.
	Address txfile.Address
	Cycle   uint64
	// At is when comms last succeeded, and Offered the node's last file then.
	At      time.Time
	Offered txfile.Position
	// Line is what comms has found out about URLs, which are the hub's.
	Line comms.LineStats
	URLs []string
}

func (n *Node) lastCallFile() string { return n.path + "-call" }

func (n *Node) lastCall() lastCall {
	var call lastCall
	content, _ := os.ReadFile(n.lastCallFile()) // a file that cannot be read counts as none
	err := json.Unmarshal(content, &call)
	if err != nil || call.Address != n.state.Address || call.Cycle > n.state.Cycle.Number {
		return lastCall{At: n.state.LastSync}
	}
	if !slices.Equal(call.URLs, n.state.URLs) {
		call.Line.URL, call.Line.Answered = "", ""
	}
	return call
}

// LastSync returns when comms last succeeded, or the zero time.
func (n *Node) LastSync() time.Time { return n.lastCall().At }

func (n *Node) saveLastCall(call lastCall) {
	call.Address, call.Cycle, call.URLs = n.state.Address, n.state.Cycle.Number, n.state.URLs
	content, err := json.Marshal(call)
	if err == nil {
		err = disk.Overwrite(n.lastCallFile(), n.path, content)
	}
	if err != nil {
		n.Warn(fmt.Errorf("record the time of this sync: %w", err))
	}
}
