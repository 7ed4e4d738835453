package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// A damaged file is removed, and its node sends it again. If the new copy is damaged too, something on the way
// keeps damaging files. The mailbox is empty between the two copies, so the first damage is remembered in a stall.

// maxDamaged bounds the nodes that are remembered, since a damaged file's name proves nothing.
const maxDamaged = 1000

// damagedStalls returns a stall for each node whose last damaged file has not been replaced by a whole one.
// A first damage is forgotten if it is from before the horizon.
func damagedStalls(files []*file, lastStalls []ledger.Stall, horizon time.Time) []ledger.Stall {
	stalls := rememberedDamage(lastStalls, horizon)
	// The stalls from earlier cycles come first. Only damage in a later cycle counts as a repeat.
	remembered := len(stalls)
	for _, f := range files {
		at := slices.IndexFunc(stalls, func(s ledger.Stall) bool { return s.Node == f.from.Node })
		switch {
		case at < 0:
			if f.damage != nil && len(stalls) < maxDamaged {
				stalls = append(stalls, f.damagedStall(ledger.StallDamagedOnce))
			}
		case f.damage != nil && at < remembered:
			stalls[at] = f.damagedAgainStall(stalls[at])
		case f.applied && f.supersedes(stalls[at].File.Name):
			stalls = slices.Delete(stalls, at, at+1)
			if at < remembered {
				remembered--
			}
		}
	}
	return stalls
}

// rememberedDamage returns the stalls about damage that still count.
func rememberedDamage(lastStalls []ledger.Stall, horizon time.Time) (stalls []ledger.Stall) {
	for _, stall := range lastStalls {
		isRecent := stall.Reason == ledger.StallDamagedOnce && stall.Since.After(horizon)
		if isRecent || stall.Reason == ledger.StallDamaged {
			stalls = append(stalls, stall)
		}
	}
	return stalls
}

func (f *file) damagedStall(reason ledger.StallReason) ledger.Stall {
	cause := fmt.Sprintf("its files keep arriving damaged, as %s has: %v", f.shownName(), f.damage)
	return ledger.Stall{Node: f.from.Node, Reason: reason, Cause: cause, File: ledger.UnusableFile{Name: f.entry.Name}}
}

// damagedAgainStall returns the stall that takes the place of an earlier one. For a damaged note, it goes on naming
// the earlier file, which a whole note must not supersede.
func (f *file) damagedAgainStall(earlier ledger.Stall) ledger.Stall {
	stall := f.damagedStall(ledger.StallDamaged)
	if f.isNote() {
		stall.File = earlier.File
	}
	return stall
}

// supersedes reports whether, once f is applied, nothing more is wanted of the damaged file with that name.
func (f *file) supersedes(damaged string) bool {
	from, position, _ := mailbox.Parse(damaged)
	return f.from != from || f.position.Number >= position.Number
}
