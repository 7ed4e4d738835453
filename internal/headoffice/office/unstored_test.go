package office_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAnUploadWithoutRoomIsAStall(t *testing.T) {
	t.Parallel()
	f := fleettest.Shops(t, fleettest.SQLite, "", fleettest.ShopRules)
	f.Must(os.MkdirAll(filepath.Join(f.Mailbox(), mailbox.UnstoredFolder), 0o700))
	f.Must(os.WriteFile(filepath.Join(f.Mailbox(), mailbox.UnstoredName("b")), nil, 0o600))
	status, err := f.Hub.Status(t.Context())
	f.Must(err)
	for _, n := range status.Nodes {
		if stalled := len(n.Stalls) > 0 && strings.Contains(n.Stalls[0].Cause, "no room"); stalled != (n.Name == "b") {
			t.Errorf("%s has the stalls %+v", n.Name, n.Stalls)
		}
	}
}
