package ledger

import "time"

// Clock is the time by which history expires, in Unix milliseconds. It follows the
// machine's clock, but by at most one step for each reading, forward or back. So a
// jump of the machine's clock counts for little, and its correction takes that back.
type Clock struct {
	// Steady is this clock's time at the last reading, or 0 before the first.
	Steady int64 `json:"Steady,omitempty"`
	// Wall is the machine's time at that reading.
	Wall int64 `json:"Wall,omitempty"`
	// Uncertainty is how far Wall may be ahead, after a jump. It fades over `retain`.
	Uncertainty int64 `json:"Doubt,omitempty"`
}

// stepsInRetain is the fewest readings over which `retain` can pass.
const stepsInRetain = 16

// MaxStep returns the most that the time between two readings counts for.
func MaxStep(retain time.Duration) time.Duration { return max(retain/stepsInRetain, time.Minute) }

// Read returns the clock after a reading of the machine's time.
func (c Clock) Read(now time.Time, retain time.Duration) Clock {
	wall := now.UnixMilli()
	if c == (Clock{}) {
		return Clock{Steady: wall, Wall: wall}
	}
	limit := MaxStep(retain).Milliseconds()
	passed := wall - c.Wall
	step := max(-limit, min(passed, limit))
	faded := min(float64(max(step, 0))/float64(max(retain.Milliseconds(), 1)), 1)
	uncertainty := int64(float64(c.Uncertainty)*(1-faded)) + passed - step
	return Clock{Steady: c.Steady + step, Wall: wall, Uncertainty: max(uncertainty, 0)}
}

// Expiry returns the steady time before which history can go. It lies a step more than
// `retain` back, so that all of `retain` is kept even just after a jump.
func (c Clock) Expiry(retain time.Duration) time.Time {
	return time.UnixMilli(c.Steady).Add(-retain - retain/stepsInRetain)
}

// Earliest returns the earliest that the real time may be, for records that go by the machine's clock.
func (c Clock) Earliest() time.Time { return time.UnixMilli(c.Wall - c.Uncertainty) }
