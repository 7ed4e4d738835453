package ledger

import (
	"testing"

	"github.com/satchel/satchel/txfile"
)

func TestShortPausesAmongLongOnesAreNoCommits(t *testing.T) {
	for name, c := range map[string]struct {
		found pauses
		want  txfile.Pause
	}{
		"a script":                    {pauses{2: 39}, 1},
		"a script that starts slowly": {pauses{5: 1, 1: 39}, 1},
		"a person at a slow machine":  {pauses{5: 40, 1: 70, 3: 30}, 4},
	} {
		if got := c.found.splitAt(); got != c.want {
			t.Errorf("%s is split at pauses of %d, want %d", name, got, c.want)
		}
	}
}
