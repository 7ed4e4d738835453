package console

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAStalledNodeIsShownWithItsCause(t *testing.T) {
	f := fleettest.Stalled(t)
	f.Add("b")
	s := signedIn(f)
	const cause = "it is paused until reject 1 is closed"
	s.get("/").has("Work stands still", cause).lists(nodeCell, "a", "b")
	s.get("/?show=stalled").lists(nodeCell, "a")
	s.get("/nodes/a").has("Its work waits", cause, "Retry or discard")
}
