package ledger

import (
	"testing"
	"time"
)

func TestTheClockCountsAJumpForOneStep(t *testing.T) {
	const day, retain = 24 * time.Hour, 32 * 24 * time.Hour
	start := time.Date(2031, 5, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name          string
		readings      []time.Duration
		steady, doubt time.Duration
	}{
		{"ordinary days", []time.Duration{day, 2 * day, 4 * day}, 4 * day, 0},
		{"a jump", []time.Duration{400 * day}, 2 * day, 398 * day},
		{"a jump that lasts", []time.Duration{34 * day, 36 * day}, 4 * day, 30 * day},
		{"a jump and its correction", []time.Duration{400 * day, time.Hour}, 0, time.Hour},
		{"two servers that disagree", []time.Duration{40 * day, 0, 40 * day, 0, 40 * day, 0}, 0, 0},
		{"a clock that was reset, and then set", []time.Duration{-9000 * day, 0}, 0, 8998 * day},
	} {
		clock := Clock{}.Read(start, retain)
		for _, reading := range c.readings {
			clock = clock.Read(start.Add(reading), retain)
		}
		steady, doubt := time.UnixMilli(clock.Steady).Sub(start), time.Duration(clock.Uncertainty)*time.Millisecond
		if steady != c.steady || doubt != c.doubt {
			t.Errorf("%s: %v have passed and %v are in doubt, want %v and %v", c.name, steady, doubt, c.steady, c.doubt)
		}
	}
}

func TestContactAveragesTheTimeBetweenCalls(t *testing.T) {
	now := time.Date(2031, 5, 1, 0, 0, 0, 0, time.UTC)
	var steady, erratic Incarnation
	for call := range 20 {
		steady.RecordContact(now.Add(time.Duration(call)*time.Hour), true, 0)
		steady.RecordContact(steady.LastContact, false, 500)
		erratic.RecordContact(now.Add(time.Duration(call)*time.Hour+time.Duration(call%2)*50*time.Minute), true, 0)
	}
	if want := (Contact{Calls: 20, Interval: time.Hour.Milliseconds(), Speed: 500}); steady.Contact != want {
		t.Errorf("got %+v, want %+v", steady.Contact, want)
	}
	jitter := time.Duration(erratic.Contact.Jitter) * time.Millisecond
	if jitter < 40*time.Minute || jitter > time.Hour {
		t.Errorf("calls that are 50 minutes off have a jitter of %v", jitter)
	}
}
