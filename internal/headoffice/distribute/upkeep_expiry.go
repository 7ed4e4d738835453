package distribute

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/txfile"
)

// expire drops what is past `retain`.
func (u *upkeep) expire() error {
	if err := u.readClock(); err != nil {
		return err
	}
	if err := u.purgeHistory(); err != nil {
		return err
	}
	if err := u.announceExpired(); err != nil {
		return err
	}
	return u.purgeRejects()
}

// readClock brings the hub's clock up to date. The clock advances by at most ledger.MaxStep at a reading,
// so an idle hub stores it just often enough that no time is lost.
func (u *upkeep) readClock() error {
	retain := u.config.Retain
	before := u.state.Clock
	if before == (ledger.Clock{}) {
		last, err := u.ledger.Cycles().ByNumber(u.state.Cycle)
		if err != nil {
			return err
		}
		if last != nil {
			before = before.Read(last.At, retain)
		}
	}
	u.state.Clock = before.Read(u.config.Now(), retain)
	passed := time.Duration(u.state.Clock.Wall-before.Wall) * time.Millisecond
	maxStep := ledger.MaxStep(retain)
	u.dirty = u.dirty || passed.Abs() > maxStep/2
	if before.Wall != 0 && -passed > maxStep {
		const format = "the hub's clock has gone back from %s; nothing expires by such a jump, but check the time"
		u.config.Warn(fmt.Errorf(format, time.UnixMilli(before.Wall).UTC().Format(time.RFC3339)))
	}
	return nil
}

// purgeHistory drops the history that is past `retain`, and the files that have waited that long.
func (u *upkeep) purgeHistory() error {
	retain := u.config.Retain
	horizon, err := u.ledger.Cycles().LastBefore(u.state.Clock.Expiry(retain))
	if err != nil {
		return err
	}
	if horizon == 0 {
		return nil
	}
	u.state.Horizon = max(u.state.Horizon, horizon)
	u.dirty = true
	if err := u.suspendSilentNodes(horizon); err != nil {
		return err
	}
	if err := u.ledger.Survivors().Purge(horizon); err != nil {
		return err
	}
	return u.ledger.History().Purge(horizon, u.state.Clock.Earliest().Add(-retain))
}

// suspendSilentNodes stops writing files for the incarnations that have not acknowledged a file from the horizon
// or before. They are refreshed when they call.
func (u *upkeep) suspendSilentNodes(horizon txfile.Cycle) error {
	files, err := u.ledger.Files().WaitingThrough(horizon)
	if err != nil {
		return err
	}
	var nodes []engine.NodeID
	silent := map[txfile.Incarnation]bool{}
	for _, f := range files {
		nodes = append(nodes, f.Node)
		silent[f.Incarnation] = true
	}
	slices.Sort(nodes)
	incarnations, err := u.ledger.Incarnations().OfNodes(slices.Compact(nodes)...)
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		if !silent[i.ID] {
			continue
		}
		i.MakeDormant()
		if err := u.ledger.Files().DropThrough(i, math.MaxInt64); err != nil {
			return err
		}
		if err := u.ledger.Incarnations().Save(i); err != nil {
			return err
		}
	}
	return nil
}

// announcementsInRetain is how often within `retain` nodes are told what has expired. More often would
// add to more of their files, and less often to what they keep.
const announcementsInRetain = 16

// announceExpired puts in the bulletin which of their files the nodes can drop.
func (u *upkeep) announceExpired() error {
	bulletin := &u.state.Bulletin
	now := u.state.Clock.Steady
	interval := u.config.Retain.Milliseconds() / announcementsInRetain
	if u.state.Horizon <= bulletin.Expired || now-bulletin.Reviewed < interval {
		return nil
	}
	backup, err := u.ledger.Memos().LastBackup()
	if err != nil {
		return err
	}
	expired := u.state.Horizon
	if backup != nil {
		expired = min(expired, backup.Cycle)
	}
	if branch := engine.BranchOf(u.ledger.Tx); branch != nil {
		// A rebuilt branch needs again all the work that has not reached the top.
		provisional, err := branch.FirstProvisional()
		if err != nil {
			return err
		}
		if provisional != 0 {
			expired = min(expired, provisional-1)
		}
	}
	if expired > bulletin.Expired {
		bulletin.Expired = expired
		bulletin.ExpiredAt = u.state.Cycle + 1
	}
	bulletin.Reviewed = now
	u.dirty = true
	return nil
}

// keepClosedRejects is how long a closed reject is kept, unless `retain` is longer.
const keepClosedRejects = 90 * 24 * time.Hour

// purgeRejects drops old closed rejects, as often as the mailbox is swept.
func (u *upkeep) purgeRejects() error {
	if !isSweepDue(u.state, u.config.Now()) {
		return nil
	}
	kept := max(keepClosedRejects, u.config.Retain)
	purged, err := u.ledger.Rejects().Purge(u.state.Clock.Earliest().Add(-kept))
	if err != nil {
		return err
	}
	u.dirty = u.dirty || purged
	return nil
}
