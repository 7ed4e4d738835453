package wire

import (
	"math"
	"time"

	"github.com/satchel/satchel/txfile"
)

// WaitHeartbeat is how often the hub says NoNews to a node that waits. It is below the 30 seconds
// after which the stricter proxies cut an idle request.
const WaitHeartbeat = 25 * time.Second

// KeepAlive is the silence after which either end has TCP probe a connection. It is above WaitHeartbeat, since
// probes at Go's default of 15 seconds would cost a node that waits more than all else.
const KeepAlive = time.Minute

// WaitRequest asks the hub to answer when the node's down folder has something new.
type WaitRequest struct {
	// Reached is the last cycle that the node has applied.
	Reached txfile.Cycle
	// Seen is the text of the last News that the node got, or empty.
	Seen string
}

// WriteWait writes the request of a wait.
func (w *Writer) WriteWait(request WaitRequest) {
	w.writeNumber(uint64(request.Reached))
	w.writeText(request.Seen)
}

// ReadWait reads the request of a wait.
func (r *Reader) ReadWait() (WaitRequest, error) {
	var request WaitRequest
	request.Reached = txfile.Cycle(r.readNumber(math.MaxUint64))
	request.Seen = r.readText(digestSize)
	return request, r.err
}
