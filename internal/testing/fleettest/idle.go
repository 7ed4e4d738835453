package fleettest

import (
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Idle lets time pass at a hub that distributes once a day, and applies nothing. Unlike a
// jump of the clock by Pass, that makes history expire.
func (f *Fleet) Idle(d time.Duration) {
	f.T.Helper()
	const day = 24 * time.Hour
	for ; d > 0; d -= day {
		f.Pass(min(d, day))
		_, err := f.Hub.Cycle(f.T.Context(), office.CycleOptions{Only: office.Distribute})
		f.Must(err)
	}
}
