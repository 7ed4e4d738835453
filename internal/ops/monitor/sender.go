package monitor

import (
	"context"
	"encoding/json"
	"time"
)

// leaseTime outlasts one delivery and the writes around it.
const leaseTime = sendTimeout + 4*hubTimeout

// sender delivers alerts to one receiver. Its outbox is a memo in the hub's database, so
// that a restart or a second process repeats nothing.
type sender struct {
	receiver Receiver
	// editMemo is office.Hub.EditMemo.
	editMemo func(ctx context.Context, name string, edit func(string) (string, error)) error
	// id tells this sender from those of other processes.
	id string
	// cached is the outbox's JSON as this sender last saw it. It stands in for the memo while the
	// database cannot be written, which is when alerts matter most.
	cached string
	// unsaved is set while cached has changes that the memo lacks.
	unsaved bool
}

// send queues the alerts for a report, and delivers all that are unsent, in order, unless
// another process is doing so.
func (s *sender) send(ctx context.Context, r *Report, about []Kind) error {
	var next *Alert
	s.editOutbox(ctx, func(o *outbox) {
		o.queueChanges(r, about)
		next = s.claimNext(ctx, o)
	})
	for next != nil {
		alert := *next
		if err := s.receiver.deliver(ctx, alert); err != nil {
			s.editOutbox(ctx, func(o *outbox) {
				if o.Sender == s.id {
					o.releaseLease()
				}
			})
			return err
		}
		s.editOutbox(ctx, func(o *outbox) {
			o.remove(alert.ID)
			next = s.claimNext(ctx, o)
		})
	}
	return nil
}

// claimNext takes the outbox's lease, and returns the oldest unsent alert. It returns nil if another
// sender has the lease. If no alert waits, or ctx has ended, it releases the lease and returns nil.
func (s *sender) claimNext(ctx context.Context, o *outbox) *Alert {
	if o.Sender != s.id && time.Now().Before(o.Lease) {
		return nil
	}
	if len(o.Unsent) == 0 || ctx.Err() != nil {
		o.releaseLease()
		return nil
	}
	o.Sender = s.id
	o.Lease = time.Now().Add(leaseTime)
	return &o.Unsent[0]
}

// editOutbox changes the outbox, even while the process is being stopped. If the database
// fails, only the cached copy changes.
func (s *sender) editOutbox(ctx context.Context, change func(*outbox)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hubTimeout)
	defer cancel()
	var edited string
	err := s.editMemo(ctx, s.receiver.memoName, func(stored string) (string, error) {
		if !s.unsaved {
			s.cached = stored
		}
		edited = editOutboxJSON(s.cached, change)
		return edited, nil
	})
	if err == nil {
		s.cached = edited
		s.unsaved = false
		return
	}
	if edited == "" { // the memo could not even be read
		edited = editOutboxJSON(s.cached, change)
	}
	if edited != s.cached {
		s.cached = edited
		s.unsaved = true
	}
}

// editOutboxJSON applies a change to an outbox in its stored form.
func editOutboxJSON(stored string, change func(*outbox)) string {
	var o outbox
	_ = json.Unmarshal([]byte(stored), &o) // an empty or damaged outbox starts again
	change(&o)
	edited, _ := json.Marshal(o)
	return string(edited)
}
