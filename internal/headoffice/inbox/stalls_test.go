package inbox

import (
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

func reasons(stalls []ledger.Stall) (found []ledger.StallReason) {
	for _, stall := range stalls {
		found = append(found, stall.Reason)
	}
	return found
}

func TestMergeStalls(t *testing.T) {
	type list = []ledger.StallReason
	const missing, paused, newer = ledger.StallMissing, ledger.StallPaused, ledger.StallNewer
	for name, c := range map[string]struct {
		files         string
		ofFiles, want list
	}{
		"one for a node and reason":     {"a:1 a:2 b:1", list{paused, paused, paused}, list{paused, paused}},
		"each file that is at fault":    {"a:1 a:2", list{newer, newer}, list{newer, newer}},
		"a gap":                         {"a:2 a:3", list{missing, missing}, list{missing}},
		"no gap behind a file":          {"a:1 a:2", list{newer, missing}, list{newer}},
		"a gap in another node's chain": {"a:1 b:2", list{newer, missing}, list{newer, missing}},
	} {
		files := listed(t, c.files)
		for i, f := range files {
			f.stall = &ledger.Stall{Node: f.from.Node, Reason: c.ofFiles[i]}
			if c.ofFiles[i] == newer {
				f.stall.File = f.identity()
			}
		}
		if got := reasons(mergeStalls(files, nil)); !slices.Equal(got, c.want) {
			t.Errorf("%s: the stalls are %v, want %v", name, got, c.want)
		}
	}
}

func TestAnUnusableFileIsRecalledUntilItChanges(t *testing.T) {
	files := listed(t, "a:1 b:1 c:1")
	last := []ledger.Stall{
		unreadableStall(files[0], "a", txfile.ErrNewer),
		unreadableStall(files[1], "b", protocol.ErrOverLimit),
	}
	files[1].maxTransaction++
	nodes := recallStalls(files, last)
	if files[0].earlierStall == nil {
		t.Error("the unchanged file would be read again")
	}
	if files[1].earlierStall != nil {
		t.Error("the file would not be read under its new limit")
	}
	if !nodes.has("a") || !nodes.has("b") || nodes.has("c") {
		t.Error("the stalled nodes should be a and b")
	}
}

func TestABlockedChainIsSkippedButForItsEnds(t *testing.T) {
	files := listed(t, "a:1 a:2 a:3 a:0")
	sortIntoChains(files)
	files[0].blocksChain = true
	budget := &nodeBudget{left: []*file{files[0]}}
	tried := slices.DeleteFunc(slices.Clone(files[1:]), budget.skips)
	if got, want := show(tried), "a:3 a:0"; got != want {
		t.Errorf("%s are tried, want %s", got, want)
	}
	budget.forget(files[0])
	if budget.skips(files[1]) {
		t.Error("a file is skipped behind one that is to be tried again")
	}
}

func TestDamagedStalls(t *testing.T) {
	type list = []ledger.StallReason
	const once, again = ledger.StallDamagedOnce, ledger.StallDamaged
	horizon := time.Unix(1000, 0)
	about := func(reason ledger.StallReason, sinceHorizon time.Duration) []ledger.Stall {
		stall := listed(t, "a:2")[0].damagedStall(reason)
		stall.Since = horizon.Add(sinceHorizon)
		return []ledger.Stall{stall}
	}
	for name, c := range map[string]struct {
		last             []ledger.Stall
		damaged, applied string
		want             list
	}{
		"a first damage":          {nil, "a:2", "", list{once}},
		"twice in one cycle":      {nil, "a:2 a:3", "", list{once}},
		"again in a later cycle":  {about(once, time.Hour), "a:2", "", list{again}},
		"again after the horizon": {about(once, -time.Hour), "a:2", "", list{once}},
		"a repeat never expires":  {about(again, -time.Hour), "", "", list{again}},
		"a whole copy":            {about(again, time.Hour), "", "a:2", nil},
		"an earlier file":         {about(again, time.Hour), "", "a:1", list{again}},
		"another node's file":     {about(again, time.Hour), "", "b:2", list{again}},
		"only a whole note":       {about(once, time.Hour), "a:0", "a:0", list{again}},
	} {
		damaged := listed(t, c.damaged)
		for _, f := range damaged {
			f.damage = txfile.ErrDamaged
		}
		applied := listed(t, c.applied)
		for _, f := range applied {
			f.applied = true
		}
		got := reasons(damagedStalls(slices.Concat(damaged, applied), c.last, horizon))
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the stalls are %v, want %v", name, got, c.want)
		}
	}
}
