package ledger

import "time"

// Contact is how an incarnation calls the hub, as far as cycles can see: several
// calls between two cycles count as one.
type Contact struct {
	Calls int64 `json:"Calls,omitempty"`
	// Interval is the usual time between calls: a moving average, in milliseconds.
	Interval int64 `json:"Interval,omitempty"`
	// Jitter is how far that time is usually off, likewise.
	Jitter int64 `json:"Jitter,omitempty"`
	// Speed is the speed of the node's line in bytes a second, or 0 if it has reported none.
	Speed int64 `json:"Speed,omitempty"`
}

// recentCalls is about how many calls the averages go by.
const recentCalls = 8

// RecordContact records that a file of the incarnation has arrived, with the speed that the file reports, or 0. The
// next file down repeats the speed. Only the first file in a cycle counts as a call.
func (i *Incarnation) RecordContact(now time.Time, first bool, speed int64) {
	if first {
		i.Contact.add(i.LastContact, now)
	}
	i.LastContact = now
	if speed > 0 {
		i.Contact.Speed, i.Next.Speed = speed, speed
	}
}

// add counts a call. previous is the time of the call before, or zero.
func (c *Contact) add(previous, now time.Time) {
	c.Calls++
	if previous.IsZero() || c.Calls == 1 || now.Before(previous) {
		return
	}
	gap := now.Sub(previous).Milliseconds()
	if c.Interval == 0 {
		c.Interval = gap
		return
	}
	weight := min(c.Calls-1, recentCalls)
	off := gap - c.Interval
	c.Interval += off / weight
	c.Jitter += (max(off, -off) - c.Jitter) / weight
}
