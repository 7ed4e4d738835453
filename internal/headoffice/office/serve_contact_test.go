package office_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestANodeThatWaitsIsInContact(t *testing.T) {
	fleettest.Each(t, func(t *testing.T, engine fleettest.Engine) {
		f := fleettest.Shops(t, engine, "", fleettest.ShopRules)
		f.Settle(1)
		sendVisits(f, 1)
		a, _, _ := mailbox.Parse("up/" + filepath.Base(workFilesOfA(f)[0]))
		f.Cycle()
		heartbeat := f.Hub.WaitRecorder()
		for _, silenceOfB := range []time.Duration{time.Hour, 2 * time.Hour} {
			f.Pass(time.Hour)
			heartbeat(t.Context(), a)
			status, err := f.Hub.Status(t.Context())
			f.Must(err)
			ofA, ofB := status.Nodes[0].LastContact, status.Nodes[1].LastContact
			if got := ofA.Sub(ofB).Round(time.Hour); got != silenceOfB {
				t.Errorf("the last contact of a is %s after that of b, want %s", got, silenceOfB)
			}
		}
	})
}
