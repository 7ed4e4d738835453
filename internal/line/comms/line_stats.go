package comms

import "time"

// LineStats is what a node remembers of its line from one exchange to the next.
type LineStats struct {
	// URL is the address that answered first when all addresses were last asked, and Chosen is when that was.
	URL    string    `json:"URL,omitempty"`
	Chosen time.Time `json:"Chosen,omitzero"`
	// Latency is how long that answer took.
	Latency time.Duration `json:"Latency,omitempty"`
	// Answered is the address of the last call that succeeded.
	Answered string `json:"Answered,omitempty"`
	// Speed is the rate of the last large exchange, in bytes a second.
	Speed int64 `json:"Speed,omitempty"`
}
