package monitor

import (
	"crypto/rand"
	"slices"
	"time"
)

const (
	// Alerts of one kind and state are limited to burst at once, and then to one in every pace.
	burst = 5
	pace  = time.Hour
	// maxSubjects is how many subjects an alert names.
	maxSubjects = 50
	// maxUnsent is how many alerts wait for a receiver. Beyond that, the oldest are dropped.
	maxUnsent = 200
)

// clearedTexts has the text of the alert that says a condition has cleared.
var clearedTexts = map[Kind]string{
	Drift:       "The hub's schema fits the rules again",
	Failures:    "Cycles work again",
	Stalled:     "No longer stalled",
	Unreadable:  "The hub can read their files again",
	BrokenRules: "The branch's rules work again",
	Rejects:     "No reject is open",
	Misfits:     "The values fit the form at nodes again",
	Overdue:     "No longer overdue",
	TableKeys:   "No longer running out of keys",
	NodeKeys:    "No longer low on keys",
	Fork:        "Not restored or copied in the last day",

	Upstream:      "This branch syncs with the hub above again",
	BranchRejects: "No reject is open there any more",
	BranchKeys:    "No longer running out of keys",
}

// outbox is what one receiver has been told, and the alerts that wait for it. It is stored as JSON
// in the hub's database.
type outbox struct {
	// At is the time of the last report that queued an alert.
	At time.Time `json:"At"`
	// Told has the subjects of each condition that the receiver knows of, or will from Unsent.
	Told map[Kind][]string `json:"Told,omitempty"`
	// BurstRefilled has, for each kind and state, the time from which a whole burst may go again.
	BurstRefilled map[string]time.Time `json:"Rested,omitempty"`
	Unsent        []Alert              `json:"Unsent,omitempty"`
	// Sender is the id of the sender that is delivering, until Lease at the latest.
	Sender string    `json:"Sender,omitempty"`
	Lease  time.Time `json:"Lease,omitzero"`
}

// queueChanges queues alerts for what is new in a report, about the given kinds. A change that
// the rate limit holds back is left for a later report, so that many gather into one alert.
func (o *outbox) queueChanges(r *Report, about []Kind) {
	if r.At.Before(o.At) {
		return // another process has seen something newer
	}
	if o.Told == nil {
		o.Told = map[Kind][]string{}
	}
	for _, kind := range about {
		if c := r.Condition(kind); c.Kind != "" {
			o.queueHolding(r, c)
		} else {
			o.queueEnded(r, kind)
		}
	}
}

// queueEnded says that a condition holds no more, if the receiver knows of it. No rate limit applies.
func (o *outbox) queueEnded(r *Report, kind Kind) {
	if told, known := o.Told[kind]; known {
		o.queue(r, kind, cleared, clearedTexts[kind], told)
		delete(o.Told, kind)
	}
}

// queueHolding says which subjects have left a condition that holds, and which have joined it.
func (o *outbox) queueHolding(r *Report, c Condition) {
	told, known := o.Told[c.Kind]
	joined, left := without(c.Subjects, told), without(told, c.Subjects)
	// Whoever settles rejects one by one needs no message for each.
	if len(left) > 0 && c.Kind != Rejects {
		if o.takeToken(c.Kind, cleared, r.At) {
			o.queue(r, c.Kind, cleared, clearedTexts[c.Kind], left)
			o.Told[c.Kind] = without(told, left)
		}
	}
	if known && len(joined) == 0 {
		return
	}
	if !o.takeToken(c.Kind, firing, r.At) {
		return
	}
	text := c.Text
	if len(joined) < len(c.Subjects) {
		text += "; new"
	}
	o.queue(r, c.Kind, firing, text, joined)
	if c.Kind == Rejects {
		o.Told[c.Kind] = c.Subjects // this forgets the settled ones
	} else {
		o.Told[c.Kind] = append(o.Told[c.Kind], joined...)
	}
}

// takeToken reports whether the rate limit lets an alert of a kind and state go now, and if so counts it.
func (o *outbox) takeToken(kind Kind, state string, now time.Time) bool {
	key := string(kind) + " " + state
	refilled := o.BurstRefilled[key]
	if refilled.Before(now) {
		refilled = now
	}
	if refilled.Sub(now) > (burst-1)*pace {
		return false
	}
	if o.BurstRefilled == nil {
		o.BurstRefilled = map[string]time.Time{}
	}
	o.BurstRefilled[key] = refilled.Add(pace)
	return true
}

// queue adds an alert to the unsent ones.
func (o *outbox) queue(r *Report, kind Kind, state, text string, subjects []string) {
	condition := r.Condition(kind)
	alert := Alert{
		ID:        rand.Text(),
		At:        r.At.UTC(),
		Condition: kind,
		State:     state,
		Text:      text,
		Count:     len(subjects),
		Subjects:  append([]string{}, subjects[:min(len(subjects), maxSubjects)]...),
		Total:     len(condition.Subjects),
	}
	if state == firing {
		alert.Advice = condition.Advice
	}
	if state == firing || kind != Rejects {
		alert.Text = Condition{Text: text, Subjects: subjects, Causes: condition.Causes}.String()
	}
	dropped := max(len(o.Unsent)+1-maxUnsent, 0)
	o.Unsent = append(o.Unsent[dropped:], alert)
	o.At = r.At
}

// remove drops an alert that has been delivered.
func (o *outbox) remove(id string) {
	o.Unsent = slices.DeleteFunc(o.Unsent, func(a Alert) bool { return a.ID == id })
}

// releaseLease lets any sender deliver.
func (o *outbox) releaseLease() {
	o.Sender = ""
	o.Lease = time.Time{}
}

// without returns the subjects in all that are not in others.
func without(all, others []string) []string {
	set := make(map[string]bool, len(others))
	for _, s := range others {
		set[s] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return set[s] })
}
