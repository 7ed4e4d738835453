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
	// added is closed, and replaced, whenever an event is added.
	added chan struct{}
}

func newEventQueue() *eventQueue { return &eventQueue{added: make(chan struct{})} }

// add appends an event. One of progress or of changed tables takes the place of the job's previous one.
func (q *eventQueue) add(e event) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	close(q.added)
	q.added = make(chan struct{})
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

// take removes the events of a job or of allJobs. It also returns a channel that the next event closes.
func (q *eventQueue) take(number int64) (taken []event, added <-chan struct{}) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	taken = []event{}
	var left []event
	for _, e := range q.unread {
		if number == allJobs || number == e.Job {
			taken = append(taken, e)
		} else {
			left = append(left, e)
		}
	}
	q.unread = left
	return taken, q.added
}
