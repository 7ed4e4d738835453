package sequence_test

import (
	"math"
	"testing"

	"github.com/satchel/satchel/sequence"
)

var (
	space32 = sequence.SpaceOf(32, 0)
	space64 = sequence.SpaceOf(64, 0)
)

func block(next, stop int64) sequence.Block { return sequence.Block{Next: next, Stop: stop} }

func want(count, stop int64) sequence.Want { return sequence.Want{Count: count, Stop: stop} }

func TestWhichWantsAreDue(t *testing.T) {
	for name, c := range map[string]struct {
		want    sequence.Want
		granted int64
		count   int64
		due     bool
	}{
		"a first block, unasked":   {want(0, 0), 0, 24_000, true},
		"a larger first block":     {want(90_000, 0), 0, 90_000, true},
		"no want":                  {want(0, 0), 500, 0, false},
		"a want that is outdated":  {want(100, 400), 500, 100, false},
		"a renewal":                {want(100, 500), 500, 100, true},
		"only news of a far block": {want(0, 900), 500, 0, true},
	} {
		got, due := space32.Due(c.want, c.granted)
		if got.Count != c.count || due != c.due {
			t.Errorf("%s: got %v, %t", name, got, due)
		}
	}
}

func TestGrant(t *testing.T) {
	const next = 1000
	most := space32.Most()
	for name, c := range map[string]struct {
		want                sequence.Want
		leased, skip, count int64
	}{
		"what was asked":         {want(100, next), 0, 0, 100},
		"past a forgotten block": {want(100, 1500), 0, 500, 100},
		"one key to record that": {want(0, 1500), 0, 500, 1},
		"nothing":                {want(0, next), 0, 0, 0},
		"the node's last keys":   {want(100, next), most - 30, 0, 30},
		"a node that lies":       {want(math.MaxInt64, math.MaxInt64), most - 100, 50, 50},
		"a node over its limit":  {want(100, 1500), most + 7, 0, 0},
	} {
		skip, count := space32.Grant(c.want, next, c.leased)
		if skip != c.skip || count != c.count {
			t.Errorf("%s: skips %d and leases %d, want %d and %d", name, skip, count, c.skip, c.count)
		}
	}
}

func TestCountsOfKeys(t *testing.T) {
	hubNeed := func(blocks ...sequence.Block) int64 { return space32.HubNeed(blocks) }
	for name, c := range map[string]struct{ got, want int64 }{
		"the hub's first block":     {hubNeed(), 24_000},
		"a hub with enough":         {hubNeed(block(0, 12_000)), 0},
		"a hub that runs low":       {hubNeed(block(0, 1000)), 23_000},
		"a hub that has run out":    {hubNeed(block(5, 5)), 576_000},
		"left before any lease":     {space32.Left(0), math.MaxInt32 - 1},
		"left past 32 bits":         {space32.Left(1 << 40), 0},
		"left past 2⁵³":             {space64.Left(1 << 53), math.MaxInt64 - 1<<53},
		"an epoch's gap":            {space32.EpochGap(3, false, true), 2_097_151},
		"a gap for many nodes":      {space32.EpochGap(999, false, true), 48_000_000},
		"a gap for too many":        {space32.EpochGap(1e6, false, true), space32.Most()},
		"a gap for rising blocks":   {space64.EpochGap(3, true, true), 4_000_000 << 17},
		"reach":                     {space32.Reach(7, false), math.MaxInt32 / 2},
		"reach of a late generator": {space32.Reach(2e9, true), 2e9 + 1000},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %d, want %d", name, c.got, c.want)
		}
	}
}

func TestAhead(t *testing.T) {
	for next, wantFar := range map[int64]bool{1: false, 1<<30 - 1000: true, math.MaxInt64 - 5: true} {
		keys, far := space32.Ahead(next, false)
		if far != wantFar || keys.Next != next || keys.Size() == 0 {
			t.Errorf("ahead of %d are %v, far %t", next, keys, far)
		}
	}
}

func TestSizeOfARisingBlock(t *testing.T) {
	rise := sequence.Rise{Size: 1000, Gap: 600}
	for name, c := range map[string]struct {
		last, asked int64
		sentWork    bool
		free, extra int64
	}{
		"the standard":       {0, 0, false, 1000, 0},
		"what was asked":     {1000, 5000, true, 5000, 0},
		"a large one stays":  {8000, 0, false, 8000, 0},
		"and fades with use": {8000, 0, true, 7000, 0},
		"more than is free":  {0, 20_000, false, 16_000, 4000},
	} {
		free, extra := rise.SizeFor(block(0, c.last), want(c.asked, 0), c.sentWork)
		if free != c.free || extra != c.extra {
			t.Errorf("%s: got %d and %d, want %d and %d", name, free, extra, c.free, c.extra)
		}
	}
	first, rest := rise.Cut(block(100, 5000), 1000)
	if first != block(700, 1700) || rest != block(1700, 5000) {
		t.Errorf("cut %v, and left %v", first, rest)
	}
}

func TestWhenABlockMustRise(t *testing.T) {
	last := block(1000, 2000)
	rise := sequence.Rise{Size: 1000, Gap: 600}
	for name, c := range map[string]struct{ got, want bool }{
		"asked with the block in hand":   {want(0, 2000).Replaces(last), true},
		"asked before the block came":    {want(1000, 900).Replaces(last), false},
		"asked before, for a larger one": {want(1001, 900).Replaces(last), true},
		"the hub has room":               {rise.Crowded(299), false},
		"the hub has used half its gap":  {rise.Crowded(300), true},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %t", name, c.got)
		}
	}
}

func TestCeiling(t *testing.T) {
	const beyond = math.MaxInt64 - 1<<53
	at := func(key int64) func() (int64, error) { return func() (int64, error) { return key, nil } }
	for name, c := range map[string]struct {
		space     sequence.Space
		next      int64
		nextDrawn func() (int64, error)
		want      int64
	}{
		"32 bits":               {space32, 1, nil, space32.Stop},
		"no generator":          {space64, 1, nil, beyond},
		"a generator below 2⁵³": {space64, 1, at(7), space64.Stop},
		"a generator past it":   {space64, 1, at(1 << 60), beyond},
		"leases past it":        {space64, 1 << 60, at(7), beyond},
	} {
		got, err := c.space.Ceiling(c.next, c.nextDrawn)
		if got != c.want || err != nil {
			t.Errorf("%s: got %d, %v, want %d", name, got, err, c.want)
		}
	}
}

func TestWhenANodeAsks(t *testing.T) {
	for name, c := range map[string]struct {
		rising, generator   bool
		inHand, room, count int64
		needs               bool
	}{
		"fixed and unused":             {inHand: 100_000},
		"fixed and busy":               {inHand: 60_000, count: 180_000, needs: true},
		"rising and unused":            {rising: true, inHand: 100_000},
		"rising, with a generator":     {rising: true, generator: true, inHand: 99_990, count: 60},
		"rising, and the hub has none": {rising: true, inHand: 99_990, room: 20_000, count: 60, needs: true},
	} {
		var usage sequence.Usage
		if c.rising {
			usage.AddRising(block(1, 100_001))
		} else {
			usage.Add(block(1, 100_001))
		}
		room := usage.Measure(c.inHand, c.generator)
		got, needs := usage.Want(c.inHand-room, 0)
		if room != c.room || got != want(c.count, 100_001) || needs != c.needs {
			t.Errorf("%s: leaves %d, and wants %v, %t", name, room, got, needs)
		}
	}
}

func TestTheEstimateOfUse(t *testing.T) {
	var usage sequence.Usage
	expect := func(after string, used int64) {
		t.Helper()
		if usage.Used != used {
			t.Errorf("after %s it is %d, want %d", after, usage.Used, used)
		}
	}
	usage.AddRising(block(0, 10_000))
	usage.Discard(4000)
	usage.Measure(6000, true)
	expect("discarding keys", 0)
	usage.Lacked(900)
	expect("too large a reservation", 900)
	usage.Measure(5600, true)
	expect("a quiet spell", 800)
	usage.Fade()
	usage.Fade()
	expect("one rising block", 700)
}
