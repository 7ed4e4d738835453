package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// Purge drops the rejects that were closed before a time, unless work that may
// yet be applied was written on top of them. It reports whether it dropped any.
func (s RejectStore) Purge(before time.Time) (purged bool, err error) {
	const sql = "SELECT DISTINCT node FROM satchel_rejects WHERE " + closedAndCreatedBefore
	names, err := queryTexts(s.db, sql, before.UnixMilli())
	if err != nil {
		return false, err
	}
	for _, name := range names {
		some, err := s.purgeOfNode(name, before)
		if err != nil {
			return false, err
		}
		purged = purged || some
	}
	return purged, nil
}

const closedAndCreatedBefore = "state IN ('applied', 'discarded', 'split') AND created < ?"

func (s RejectStore) purgeOfNode(name string, before time.Time) (purged bool, err error) {
	node, err := s.nodes().ByName(name)
	if err != nil {
		return false, err
	}
	if node == nil {
		return false, nil
	}
	incarnations, err := s.incarnations().OfNodes(node.ID)
	if err != nil {
		return false, err
	}
	base, err := s.lowestBase(name, incarnations)
	if err != nil {
		return false, err
	}
	closed, err := s.where("node = ? AND cycle <= ? AND "+closedAndCreatedBefore, name, base, before.UnixMilli())
	if err != nil {
		return false, err
	}
	ids := selectPurgeable(node, incarnations, closed, base, before)
	if len(ids) == 0 {
		return false, nil
	}
	if err := s.drop(ids); err != nil {
		return false, err
	}
	return true, s.nodes().Save(node)
}

// selectPurgeable returns the ids of the closed rejects that can go, and records in the node how far its rejects
// will then be purged. base is the result of lowestBase.
func selectPurgeable(
	node *Node, incarnations []*Incarnation, closed []*Reject, base txfile.Cycle, before time.Time,
) []int64 {
	var ids []int64
	for _, r := range closed {
		// A revoked key's rejects are told to nobody.
		current := node.State != Revoked && node.IsOfHolder(r.Writer.Incarnation)
		untold := r.Until == 0 && (current || base != math.MaxInt64)
		if untold || r.changedSince(before) || isRefusalOfAny(r, incarnations) {
			continue
		}
		ids = append(ids, r.ID)
		// An old copy of the node may still have work on top of rows that the hub never got.
		if current && r.leftWorkOut() {
			node.PurgedThrough = max(node.PurgedThrough, r.Until)
		}
	}
	return ids
}

// drop deletes rejects, with their changes.
func (s RejectStore) drop(ids []int64) error {
	for _, sql := range []string{
		"DELETE FROM satchel_reject_parts WHERE reject IN (%s)",
		"DELETE FROM satchel_rejects WHERE id IN (%s)",
	} {
		if err := execInChunks(s.db, ids, sql); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reject) changedSince(t time.Time) bool {
	return slices.ContainsFunc(r.History, func(e rejects.Event) bool { return !e.At.Before(t) })
}

// leftWorkOut reports whether the closed reject has changes that were never applied, and that its node built on.
func (r *Reject) leftWorkOut() bool {
	return !r.Apart && (r.State == rejects.Discarded || len(r.Dropped) > 0)
}

func isRefusalOfAny(r *Reject, incarnations []*Incarnation) bool {
	return slices.ContainsFunc(incarnations, func(i *Incarnation) bool { return i.RefusalID == r.ID })
}

// lowestBase returns the lowest base of a node's work to come, and of its rejects that are not closed. Work to
// come is the work of the incarnation that called last.
func (s RejectStore) lowestBase(name string, incarnations []*Incarnation) (txfile.Cycle, error) {
	base := txfile.Cycle(math.MaxInt64)
	if len(incarnations) > 0 {
		byContact := func(a, b *Incarnation) int { return a.LastContact.Compare(b.LastContact) }
		base = slices.MaxFunc(incarnations, byContact).Base
	}
	unclosed, err := s.Select(rejects.Filter{Node: name})
	if err != nil {
		return 0, err
	}
	for _, r := range unclosed {
		base = min(base, r.Writer.Base)
	}
	return base, nil
}
