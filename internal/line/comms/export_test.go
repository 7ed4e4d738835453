package comms

import "time"

// SetPatience shortens a line's waits.
func SetPatience(l Line, silence, retry time.Duration) {
	for _, line := range l.(addresses) {
		line.unanswered = patience{silence, retry}
		line.answered = line.unanswered
	}
}
