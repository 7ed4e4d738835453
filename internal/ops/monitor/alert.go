package monitor

import (
	"time"
)

// The states of an Alert.
const (
	firing  = "firing"
	cleared = "cleared"
)

// Alert says that a condition has begun, has spread or has cleared.
type Alert struct {
	// ID stays the same when the delivery of an alert is tried again.
	ID        string    `json:"id"`
	At        time.Time `json:"at"`
	Condition Kind      `json:"condition"`
	State     string    `json:"state"`
	Text      string    `json:"text"`
	Advice    string    `json:"advice,omitempty"`
	// Count is how many subjects the alert is about, and Subjects names the first maxSubjects of them.
	Count    int      `json:"count"`
	Subjects []string `json:"subjects"`
	// Total is how many subjects the condition now holds for.
	Total int `json:"total"`
}
