package office_test

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/system/memory"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestAHugeValueIsRedoneAndTravelsBothWays(t *testing.T) {
	t.Parallel()
	f, _ := essays(t, fleettest.SQLite)
	a := f.Node("a")
	body := strings.Repeat("0", memory.Huge)
	a.Write("UPDATE essay SET body = hex(zeroblob(4 * 1024 * 1024))")
	body = insertWord(a, body, "é")
	f.HQ.Write("UPDATE essay SET title = 'Huge'")
	f.Cycle()
	f.Sync("a")
	expectBody(f, body, a)
	f.Cycle()
	f.Sync()
	f.Expect()
	expectBody(f, body, f.HQ, a, f.Node("b"))
}
