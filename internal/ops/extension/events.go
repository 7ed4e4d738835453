package extension

import (
	"slices"
	"sync"
)

// event is something that a job tells the host.
type event struct {
	Kind string `json:"event"`
	Job  int64  `json:"job"`
	// Done and Total count the bytes of a progress event.
	Done    *int64   `json:"done,omitempty"`
	Total   *int64   `json:"total,omitempty"`
	Tables  []string `json:"tables,omitempty"`
	Message string   `json:"message,omitempty"`
	Result  any      `json:"result,omitempty"`
	Error   *failure `json:"error,omitempty"`
}

// The kinds of event.
const (
	progressEvent = "progress"
	changedEvent  = "changed"
	warningEvent  = "warning"
	syncedEvent   = "synced"
	doneEvent     = "done"
)

func (j *job) emit(e event) {
	e.Job = j.number
	j.events.add(e)
}

func (j *job) warn(err error) { j.emit(event{Kind: warningEvent, Message: err.Error()}) }

// maxEvents bounds the queue of a host that never reads it.
const maxEvents = 1000

// eventQueue holds the events that the host has not read.
type eventQueue struct {
	mutex  sync.Mutex
	unread []event
	// filled is closed while there are unread events.
	filled chan struct{}
}

func newEventQueue() *eventQueue { return &eventQueue{unread: []event{}, filled: make(chan struct{})} }

// add appends an event. One of progress or of changed tables takes the place of the job's previous one.
func (q *eventQueue) add(e event) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.unread) == 0 {
		close(q.filled)
	}
	previous := slices.IndexFunc(q.unread, func(old event) bool { return old.Job == e.Job && old.Kind == e.Kind })
	if previous >= 0 && (e.Kind == progressEvent || e.Kind == changedEvent) {
		e.Tables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(q.unread[previous].Tables, e.Tables))))
		q.unread = slices.Delete(q.unread, previous, previous+1)
	}
	if len(q.unread) == maxEvents {
		oldest := max(slices.IndexFunc(q.unread, event.isDispensable), 0)
		q.unread = slices.Delete(q.unread, oldest, oldest+1)
	}
	q.unread = append(q.unread, e)
}

// isDispensable reports whether a host that misses the event still draws the right rows, and waits for no job.
func (e event) isDispensable() bool { return e.Kind != changedEvent && e.Kind != doneEvent }

// whenFilled returns a channel that is closed once there is an event to take.
func (q *eventQueue) whenFilled() <-chan struct{} {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.filled
}

// take empties the queue.
func (q *eventQueue) take() []event {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	taken := q.unread
	if len(taken) > 0 {
		q.unread = []event{}
		q.filled = make(chan struct{})
	}
	return taken
}
