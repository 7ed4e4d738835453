package ledger

import "time"

// Contact is how an incarnation calls the hub, as far as cycles can see: several
// calls between two cycles count as one.
type Contact struct {
	Calls int64 `json:"Calls,omitempty"`
	// Interval is the usual time between calls, and Jitter how far that usually is off.
	// Both are moving averages, in milliseconds.
	Interval int64 `json:"Interval,omitempty"`
	Jitter   int64 `json:"Jitter,omitempty"`
	// Speed is that of its line in bytes a second, if it has reported one.
	Speed int64 `json:"Speed,omitempty"`
}

// recentCalls is about how many calls the averages go by.
const recentCalls = 8

// Hear records that one of its files has arrived, with the speed that the file reports, or 0.
// The next file to it repeats that. Only the first file in a cycle counts as a call.
func (i *Incarnation) Hear(now time.Time, first bool, speed int64) {
	if first {
		i.Contact.add(i.Heard, now)
	}
	i.Heard = now
	if speed > 0 {
		i.Contact.Speed, i.Next.Speed = speed, speed
	}
}

// add counts a call. previous is the time of the one before, or zero.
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
