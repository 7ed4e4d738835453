package ledger

import (
	"math"
	"slices"
	"time"

	"github.com/satchel/satchel/rejects"
)

// Purge drops the rejects that were closed before a time, unless work that may
// yet be applied was written on top of them. It reports whether it dropped any.
func (s RejectStore) Purge(before time.Time) (purged bool, err error) {
	names, err := queryTexts(s.db, "SELECT DISTINCT node FROM satchel_rejects WHERE "+closedAndCreatedBefore, before.UnixMilli())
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
	if node == nil {
		return false, err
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
	var ids []int64
	for _, r := range closed {
		// A revoked key's rejects are told to nobody.
		current := node.State != Revoked && node.Holds(r.Writer.Incarnation)
		recent := slices.ContainsFunc(r.History, func(e rejects.Event) bool { return !e.At.Before(before) })
		awaited := slices.ContainsFunc(incarnations, func(i *Incarnation) bool { return i.Refusal == r.ID })
		if recent || awaited || r.Until == 0 && (current || base != math.MaxInt64) {
			continue
		}
		ids = append(ids, r.ID)
		// An old copy of the node may still have work on top of rows that the hub never got.
		if current && !r.Apart && (r.State == rejects.Discarded || len(r.Dropped) > 0) {
			node.Forgotten = max(node.Forgotten, r.Until)
		}
	}
	if len(ids) == 0 {
		return false, nil
	}
	for _, sql := range []string{
		"DELETE FROM satchel_reject_parts WHERE reject IN (%s)",
		"DELETE FROM satchel_rejects WHERE id IN (%s)",
	} {
		if err := inChunks(ids, sql, func(sql string, args []any) error { return s.db.Post(sql, args...) }); err != nil {
			return false, err
		}
	}
	return true, s.nodes().Save(node)
}

// lowestBase returns the lowest base of a node's work to come, and of its rejects that
// are not closed. Work to come is that of the incarnation that was last heard from.
func (s RejectStore) lowestBase(name string, incarnations []*Incarnation) (uint64, error) {
	base := uint64(math.MaxInt64)
	if len(incarnations) > 0 {
		base = slices.MaxFunc(incarnations, func(a, b *Incarnation) int { return a.Heard.Compare(b.Heard) }).Base
	}
	unclosed, err := s.Select(rejects.Filter{Node: name})
	for _, r := range unclosed {
		base = min(base, r.Writer.Base)
	}
	return base, err
}
