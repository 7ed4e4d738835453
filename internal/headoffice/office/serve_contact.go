package office

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// A node that waits at a server is in contact, although it sends no file. Servers keep that in a memo.

const (
	waitsMemo = "waits"
	// waitsPeriod is the shortest time between two writes of the memo by one server.
	waitsPeriod = 5 * time.Minute
	// waitsTimeout bounds how long a write keeps one node from its news.
	waitsTimeout = time.Second
)

// lastWaits has the Unix time at which each incarnation was last seen to wait, by waiterName.
type lastWaits map[string]int64

func waiterName(node string, id txfile.Incarnation) string {
	return fmt.Sprintf("%s %x", node, uint64(id))
}

// lastContact returns when an incarnation last sent a file or waited.
func (w lastWaits) lastContact(i *ledger.Incarnation) time.Time {
	if at, found := w[waiterName(i.Name, i.ID)]; found && at > i.LastContact.Unix() {
		return time.Unix(at, 0)
	}
	return i.LastContact
}

// waitRecorder gathers the waits of one server, and writes them to the memo now and then.
type waitRecorder struct {
	hub *Hub

	mutex sync.Mutex
	// unsaved has the waits since saved, the time of the last write.
	unsaved lastWaits
	saved   time.Time
}

func newWaitRecorder(h *Hub) *waitRecorder { return &waitRecorder{hub: h, unsaved: lastWaits{}} }

// record notes that a caller waits. What a failed write loses is noted again at the next heartbeat.
func (r *waitRecorder) record(ctx context.Context, caller txfile.Address) {
	now := r.hub.options.Now()
	due := r.addAndTakeDue(caller, now)
	if due == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), waitsTimeout)
	defer cancel()
	_ = r.hub.store.editMemo(ctx, waitsMemo, func(memo string) (string, error) {
		waits := lastWaits{}
		_ = json.Unmarshal([]byte(memo), &waits) // it starts empty
		maps.DeleteFunc(waits, func(_ string, at int64) bool { return now.Sub(time.Unix(at, 0)) > r.hub.rules.Retain })
		for name, at := range due {
			waits[name] = max(waits[name], at)
		}
		text, err := json.Marshal(waits)
		return string(text), err
	})
}

// addAndTakeDue adds a wait, and returns the waits to write, or nil if it is not yet time.
func (r *waitRecorder) addAndTakeDue(caller txfile.Address, now time.Time) (due lastWaits) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.unsaved[waiterName(caller.Node, caller.Incarnation)] = now.Unix()
	if now.Sub(r.saved).Abs() < waitsPeriod {
		return nil
	}
	due = r.unsaved
	r.unsaved, r.saved = lastWaits{}, now
	return due
}
