package distribute

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// This file decides which absent nodes a cycle passes over.
//
// A piece for a few nodes goes into their files, absent or not. A piece for many would make a cycle cost as much
// as the fleet is large. So it goes to the nodes that are present, and to those absent nodes that have waited
// longest. For the others it is deferred: stored once, until their turn comes or they call.
//
// A turn leaves a copy of the changes for one node, which only a node that calls through a shared folder needs.
// So a hub that has a URL, and many absent nodes, gives turns only to those that have shown that need.

// Absence says when a node is absent, and how many absent nodes a cycle serves. A zero field has its default.
type Absence struct {
	// Files is how many files a node must have left unanswered.
	Files int
	// PerCycle is how many absent nodes a cycle serves. It serves one more for each Pace since the cycle before,
	// so a hub whose cycles are rare serves them all.
	PerCycle int
	Pace     time.Duration
}

func (a Absence) orDefaults() Absence {
	return Absence{Files: cmp.Or(a.Files, 4), PerCycle: cmp.Or(a.PerCycle, 100), Pace: cmp.Or(a.Pace, time.Second)}
}

// canDefer reports whether a piece is for many nodes, and can wait for those that are absent.
func (d *Distribution) canDefer(p *piece) bool {
	isForMany := p.audience.Except || len(p.audience.Nodes) > d.config.Absence.orDefaults().PerCycle
	return isForMany && !p.needsOwnCycle
}

// chooseAmongMany returns the nodes that get a file, of those that the given pieces and any deferred ones are for.
// If it passes any over, the pieces are deferred.
func (d *Distribution) chooseAmongMany(pieces []*piece) ([]engine.NodeID, error) {
	if len(pieces) == 0 {
		nodes, _, err := d.absentToServe(d.lastDeferred)
		return nodes, err
	}
	absent, hasMore, err := d.absentToServe(d.state.Cycle + 1)
	if err != nil {
		return nil, err
	}
	if hasMore {
		d.toDefer = pieces
	}
	present, err := d.ledger.Incarnations().PresentNodes()
	present = slices.DeleteFunc(present, func(node engine.NodeID) bool {
		return !slices.ContainsFunc(pieces, func(p *piece) bool { return p.audience.Has(node) })
	})
	return append(present, absent...), err
}

// absentToServe returns the absent nodes whose turn it is, of those that were last served before a cycle.
func (d *Distribution) absentToServe(before txfile.Cycle) (nodes []engine.NodeID, hasMore bool, err error) {
	if before == 0 {
		return nil, false, nil
	}
	absence := d.config.Absence.orDefaults()
	limit := absence.PerCycle
	last, err := d.ledger.Cycles().ByNumber(d.state.Cycle)
	if err != nil {
		return nil, false, err
	}
	if last != nil {
		limit += int(max(d.config.Now().Sub(last.At), 0) / absence.Pace)
	}
	incarnations := d.ledger.Incarnations()
	if len(d.state.Bulletin.URLs) == 0 {
		nodes, err = incarnations.LongestWaiting(before, limit+1)
		return nodes[:min(len(nodes), limit)], len(nodes) > limit, err
	}
	nodes, err = incarnations.LongestWaiting(before, absence.PerCycle+1)
	if err != nil || len(nodes) <= absence.PerCycle {
		return nodes, false, err
	}
	nodes, err = incarnations.LongestWaitingForTurns(before, limit)
	return nodes, true, err
}

// sealDeferred seals the pieces that are to be deferred, unless they are segments already. The recipients of a
// small piece still get a copy in their files.
func (d *Distribution) sealDeferred() error {
	for _, p := range d.toDefer {
		if p.size == 0 {
			continue
		}
		if p.segment == nil {
			sealed := *p
			p = &sealed
			p.recipients = nil
			if err := p.seal(); err != nil {
				return err
			}
			d.outbox.pieces = append(d.outbox.pieces, p)
		}
		d.newlyDeferred = append(d.newlyDeferred, &ledger.DeferredPiece{
			Position:   d.record.Position,
			Audience:   p.audience.Bytes(),
			Segment:    *p.segment,
			Highest:    p.highest,
			HasOldRows: p.hasOldRows,
			HasDeletes: p.hasDeletes,
		})
	}
	return nil
}

// saveDeferred stores this cycle's deferred pieces, and drops those that every node has now been sent.
func (d *Distribution) saveDeferred() error {
	for part, p := range d.newlyDeferred {
		if err := d.ledger.Deferred().Save(p, part, mailbox.SegmentName(p.Segment)); err != nil {
			return err
		}
	}
	if d.lastDeferred == 0 {
		return nil
	}
	return d.ledger.Deferred().Purge(d.cycle())
}

// deferredReader reads the deferred pieces once for many incarnations.
type deferredReader struct {
	store ledger.DeferredStore
	// pieces has all those of the cycles after the cycle from, unless that is 0.
	pieces []*ledger.DeferredPiece
	from   txfile.Cycle
}

// piecesFor returns the deferred pieces that an incarnation has not been sent, oldest first.
func (r *deferredReader) piecesFor(i *ledger.Incarnation) (pieces []*ledger.DeferredPiece, err error) {
	served := i.Silence.Served
	if served == 0 {
		return nil, nil
	}
	if r.from == 0 || served < r.from {
		r.from = served
		r.pieces, err = r.store.After(served)
	}
	for _, p := range r.pieces {
		if p.IsFor(i) {
			pieces = append(pieces, p)
		}
	}
	return pieces, err
}

// findMissedPieces gives each recipient the deferred pieces that it has not been sent.
func (d *Distribution) findMissedPieces() (err error) {
	if d.lastDeferred == 0 {
		return nil
	}
	reader := deferredReader{store: d.ledger.Deferred()}
	for _, r := range d.recipients {
		r.missed, err = reader.piecesFor(r.incarnation)
		if err != nil {
			return err
		}
	}
	return nil
}
