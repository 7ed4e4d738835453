package sequence_test

import (
	"testing"

	"github.com/satchel/satchel/sequence"
)

// rounds counts the times that every node can be given a new block, in steps.
func rounds(space sequence.Space, nodes int64, generator bool) (count int64) {
	step := max(10, space.Stop>>40)
	for next := space.Next; ; count += step {
		rise := space.Rise(next, nodes, generator)
		next += step * nodes * (rise.Size + rise.Gap)
		if next > space.Stop {
			return count
		}
	}
}

// These are the figures of docs/keys.md.
func TestHowLongRisingKeysLast(t *testing.T) {
	const minutesInYear = 525_960
	wide, narrow := sequence.SpaceOf(64, 0).Rising(), sequence.SpaceOf(32, 0).Rising()
	for name, c := range map[string]struct{ got, want int64 }{
		"years with a generator":    {rounds(wide, 2000, true) / minutesInYear, 1900},
		"years without":             {rounds(wide, 2000, false) / minutesInYear, 180},
		"32-bit rounds of 3 nodes":  {rounds(narrow, 3, true), 170_000},
		"32-bit rounds of 20 nodes": {rounds(narrow, 20, true), 40_000},
		"32-bit rounds of 2,000":    {rounds(narrow, 2000, true), 500},
	} {
		if c.got < c.want || c.got > c.want*11/10 {
			t.Errorf("%s: %d, want a little over %d", name, c.got, c.want)
		}
	}
}

func TestANodeThatLeavesRoomAThousandTimesKeepsKeys(t *testing.T) {
	size := sequence.SpaceOf(64, 0).Rise(1, 10, false).Size
	inHand := size
	for times := range int64(1000) {
		room := sequence.Room(inHand, size, times)
		inHand -= room + 1
		if room < 10 {
			t.Fatalf("room %d has %d keys", times, room)
		}
	}
	if inHand < 10_000 {
		t.Errorf("%d keys are left", inHand)
	}
}
