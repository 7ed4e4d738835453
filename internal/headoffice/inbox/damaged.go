package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
)

// A damaged file is removed, and its node sends it again. If that is damaged too, something on
// the way keeps doing it. The mailbox is empty between the two, so the stalls remember.

// maxDamaged bounds the nodes that are remembered, since a damaged file's name proves nothing.
const maxDamaged = 1000

// damagedStalls returns one for each node whose last damaged file has not been made good.
// A first damage is forgotten if it is from before the horizon.
func damagedStalls(files []*file, before []ledger.Stall, horizon time.Time) []ledger.Stall {
	var stalls []ledger.Stall
	for _, stall := range before {
		recent := stall.Reason == ledger.StallDamagedOnce && stall.Since.After(horizon)
		if recent || stall.Reason == ledger.StallDamaged {
			stalls = append(stalls, stall)
		}
	}
	known := len(stalls)
	for _, f := range files {
		at := slices.IndexFunc(stalls, func(s ledger.Stall) bool { return s.Node == f.from.Node })
		switch {
		case f.damage != nil && at < 0 && len(stalls) < maxDamaged:
			stalls = append(stalls, f.damagedStall(ledger.StallDamagedOnce))
		case f.damage != nil && 0 <= at && at < known:
			again := f.damagedStall(ledger.StallDamaged)
			if f.position.Number == 0 { // a whole note must not make good an earlier file
				again.File = stalls[at].File
			}
			stalls[at] = again
		case f.taken && at >= 0 && f.makesGood(stalls[at].File.Name):
			stalls = slices.Delete(stalls, at, at+1)
			if at < known {
				known--
			}
		}
	}
	return stalls
}

func (f *file) damagedStall(reason ledger.StallReason) ledger.Stall {
	cause := fmt.Sprintf("its files keep arriving damaged, as %s has: %v", value.Printable(f.Name), f.damage)
	return ledger.Stall{Node: f.from.Node, Reason: reason, Cause: cause, File: ledger.UnusableFile{Name: f.Name}}
}

// makesGood reports whether a file that was taken leaves nothing to want of a damaged one.
func (f *file) makesGood(damaged string) bool {
	from, position, _ := mailbox.Parse(damaged)
	return f.from != from || f.position.Number >= position.Number
}
