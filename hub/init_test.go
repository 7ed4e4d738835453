package hub_test

import (
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/internal/fleettest"
)

func TestInitLeavesOutAnExtensionsTables(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.Postgres, stockroom+"; CREATE EXTENSION citext; ALTER EXTENSION citext ADD TABLE visitor", "")
	f.Must(hub.InitAll(t.Context(), f.HQ.Address, f.Config(), hub.Options{}))
	text, err := os.ReadFile(f.Config())
	if f.Must(err); !strings.Contains(string(text), "\n#   visitor:\n") || !strings.Contains(string(text), "\n  crate:\n") {
		t.Errorf("the first rules are\n%s", text)
	}
}
