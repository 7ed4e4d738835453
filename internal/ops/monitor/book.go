package monitor

import (
	"crypto/rand"
	"slices"
	"time"
)

// The states of an Alert.
const (
	firing  = "firing"
	cleared = "cleared"
)

// Alert says that a condition has begun, has spread or has cleared.
type Alert struct {
	// ID is the same each time that one alert is offered.
	ID        string    `json:"id"`
	At        time.Time `json:"at"`
	Condition Kind      `json:"condition"`
	State     string    `json:"state"`
	Text      string    `json:"text"`
	Advice    string    `json:"advice,omitempty"`
	// Count is how many subjects it tells of, and Subjects names the first of them.
	Count    int      `json:"count"`
	Subjects []string `json:"subjects"`
	// Total is how many the condition now holds for.
	Total int `json:"total"`
}

const (
	// One kind of alert goes burst times at once, and then once in pace.
	burst = 5
	pace  = time.Hour
	// maxSubjects are named in an alert, and maxUnsent alerts wait for a receiver.
	maxSubjects = 50
	maxUnsent   = 200
)

var allClear = map[Kind]string{
	Drift:      "The hub's schema fits the rules again",
	Failures:   "Cycles work again",
	Stalled:    "No longer stalled",
	Unreadable: "The hub can read their files again",
	Rejects:    "No reject is open",
	Overdue:    "No longer overdue",
	TableKeys:  "No longer running out of keys",
	NodeKeys:   "No longer low on keys",
	Fork:       "Not restored or copied in the last day",
}

// book is what one receiver has been told, and has yet to be.
type book struct {
	// At is the time of the last report that changed it.
	At time.Time `json:"At"`
	// Told has the subjects of each condition that the receiver takes to hold.
	Told map[Kind][]string `json:"Told,omitempty"`
	// Rested is when each kind and state has its whole burst again.
	Rested map[string]time.Time `json:"Rested,omitempty"`
	Unsent []Alert              `json:"Unsent,omitempty"`
	// Sender is the process that is delivering, until Lease at the latest.
	Sender string    `json:"Sender,omitempty"`
	Lease  time.Time `json:"Lease,omitzero"`
}

// note queues alerts for what is new in a report, about the given kinds. What
// comes too fast is left for a later report, and so gathers into one alert.
func (b *book) note(r *Report, about []Kind) {
	if r.At.Before(b.At) {
		return // another process has seen something newer
	}
	if b.Told == nil {
		b.Told = map[Kind][]string{}
	}
	for _, kind := range about {
		c := r.Condition(kind)
		told, held := b.Told[kind]
		fresh, gone := without(c.Subjects, told), without(told, c.Subjects)
		if c.Kind == "" {
			if held {
				b.queue(r, kind, cleared, allClear[kind], gone)
				delete(b.Told, kind)
			}
			continue
		}
		// Whoever settles rejects one by one needs no message for each.
		if len(gone) > 0 && kind != Rejects && b.allow(kind, cleared, r.At) {
			b.queue(r, kind, cleared, allClear[kind], gone)
			b.Told[kind] = without(told, gone)
		}
		if (!held || len(fresh) > 0) && b.allow(kind, firing, r.At) {
			text := c.Text
			if len(fresh) < len(c.Subjects) {
				text += "; new"
			}
			b.queue(r, kind, firing, text, fresh)
			b.Told[kind] = append(b.Told[kind], fresh...)
			if kind == Rejects {
				b.Told[kind] = c.Subjects
			}
		}
	}
}

func (b *book) allow(kind Kind, state string, now time.Time) bool {
	key := string(kind) + " " + state
	rested := b.Rested[key]
	if rested.Before(now) {
		rested = now
	}
	if rested.Sub(now) > (burst-1)*pace {
		return false
	}
	if b.Rested == nil {
		b.Rested = map[string]time.Time{}
	}
	b.Rested[key] = rested.Add(pace)
	return true
}

func (b *book) queue(r *Report, kind Kind, state, text string, subjects []string) {
	alert := Alert{ID: rand.Text(), At: r.At.UTC(), Condition: kind, State: state, Text: text, Count: len(subjects),
		Subjects: append([]string{}, subjects[:min(len(subjects), maxSubjects)]...), Total: len(r.Subjects(kind))}
	if state == firing {
		alert.Advice = r.Condition(kind).Advice
	}
	if state == firing || kind != Rejects {
		alert.Text = Condition{Text: text, Subjects: subjects, Causes: r.Condition(kind).Causes}.String()
	}
	b.At, b.Unsent = r.At, append(b.Unsent[max(len(b.Unsent)+1-maxUnsent, 0):], alert)
}

// without returns those of all that are not among others.
func without(all, others []string) []string {
	set := make(map[string]bool, len(others))
	for _, s := range others {
		set[s] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return set[s] })
}
