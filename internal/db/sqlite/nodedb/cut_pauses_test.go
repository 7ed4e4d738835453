package nodedb

import (
	"testing"
	"time"

	"github.com/satchel/satchel/txfile"
)

func TestAPauseIsMarkedUnlessAWatchSawNoCommit(t *testing.T) {
	n := newTestNode(t, people)
	for unseen, want := range map[time.Duration][]bool{
		0:                {false, true, false},
		time.Millisecond: {false, false, false},
	} {
		n.write("INSERT INTO p (id) VALUES (NULL)")
		time.Sleep(txfile.ShortestPause + 2*time.Millisecond)
		n.write("INSERT INTO p (id) VALUES (NULL), (NULL)")
		end, err := n.End()
		check(t, err)
		check(t, n.Mark(end, unseen))
		var got []bool
		for _, c := range n.changes(n.cut()[0], false) {
			got = append(got, c.Pause > 0)
		}
		equal(t, got, want)
	}
}
