package comms

import "time"

// SetTimeouts shortens a line's waits.
func SetTimeouts(l Line, silence, retry time.Duration) {
	for _, line := range l.(addresses) {
		line.unanswered = timeouts{silence, retry}
		line.answered = line.unanswered
	}
}
