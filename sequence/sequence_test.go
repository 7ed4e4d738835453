package sequence_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/satchel/satchel/sequence"
)

func holding(keys ...int64) func(from, to int64) (int64, bool, error) {
	return func(from, to int64) (highest int64, found bool, _ error) {
		for _, key := range keys {
			if from <= key && key < to {
				highest, found = max(highest, key), true
			}
		}
		return highest, found, nil
	}
}

func TestLease(t *testing.T) {
	narrow := sequence.SpaceOf(32, 0)
	for name, c := range map[string]struct {
		space sequence.Space
		next  int64
		keys  []int64
		want  int64
	}{
		"an empty table":              {narrow, 0, nil, 1},
		"above the rows":              {narrow, 0, []int64{-5, 7, 900}, 901},
		"below a stray high key":      {narrow, 0, []int64{7, 2_000_000_000}, 8},
		"past rows in the way":        {narrow, 1000, []int64{1050, 1120, 5000}, 1121},
		"64 bits go on from 32":       {sequence.SpaceOf(64, 0), 1000, []int64{7}, 1000},
		"a narrow column has its own": {sequence.SpaceOf(64, math.MaxInt16), 0, []int64{7}, 8},
	} {
		got, err := c.space.Lease(c.next, 100, holding(c.keys...))
		if err != nil || got != (sequence.Block{Next: c.want, Stop: c.want + 100}) {
			t.Errorf("%s: got %v, %v, want 100 from %d", name, got, err, c.want)
		}
	}
	if _, err := narrow.Lease(math.MaxInt32-99, 100, holding()); !errors.Is(err, sequence.ErrNoKeys) {
		t.Errorf("past the end: %v", err)
	}
}

func TestNeed(t *testing.T) {
	space := sequence.SpaceOf(32, 0)
	for _, used := range []int64{0, 500, 9000, 250_000} {
		for inHand := int64(0); inHand < 1_000_000; inHand += 997 {
			if after := inHand + space.Need(inHand, used); after < max(10_000, 2*used) {
				t.Fatalf("with %d in hand and %d used, a site is left with %d", inHand, used, after)
			}
		}
	}
	if need := space.Need(space.Need(0, 0), 0); need != 0 {
		t.Errorf("a site with a first block asks for %d more", need)
	}
	if need := sequence.SpaceOf(32, math.MaxInt16).Need(0, math.MaxInt64); need > 2048 {
		t.Errorf("one site asks for %d of 32,767 keys", need)
	}
}

func TestTake(t *testing.T) {
	blocks := []sequence.Block{{Next: 5, Stop: 5}, {Next: 10, Stop: 13}, {Next: 20, Stop: 30}}
	taken, left, err := sequence.Take(blocks, 5)
	if err != nil || !slices.Equal(taken, []sequence.Block{{Next: 10, Stop: 13}, {Next: 20, Stop: 22}}) ||
		!slices.Equal(left, []sequence.Block{{Next: 22, Stop: 30}}) {
		t.Errorf("took %v and left %v: %v", taken, left, err)
	}
	taken, left, err = sequence.Take(blocks, 14)
	if !errors.Is(err, sequence.ErrNoKeys) || taken != nil || !slices.Equal(left, blocks) {
		t.Errorf("of too few, took %v and left %v: %v", taken, left, err)
	}
}
