package apply

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file finds who sent an upload, and records what the upload's header says.

const (
	// maxIncarnations bounds the incarnations of one node that have called in within `retain`.
	maxIncarnations = 64
	// maxLostCycles bounds how far ahead of a restored hub a node can be.
	maxLostCycles = 1 << 28
	// maxRelease bounds the bytes of a release's name.
	maxRelease = 100
)

// identifySender finds the node and the incarnation behind an authentic file. A restored hub may have forgotten
// either. It accepts an unknown incarnation, but an unknown key waits to be admitted.
func (s *Session) identifySender(header txfile.Header) (*nodeWork, *ledger.Incarnation, error) {
	from := header.Address
	w, err := s.openOrAddNode(from.Node)
	if err != nil {
		return nil, nil, err
	}
	key := ledger.KeyID(from.Incarnation)
	if revocation := w.node.Revocation(key); revocation != nil {
		return w, revocation.Incarnation(from.Incarnation), nil
	}
	if w.node.HasEnded(key) && w.node.StrandedFile(from.Incarnation, header.Position) != nil {
		return w, &ledger.Incarnation{ID: from.Incarnation, Dormant: true}, nil
	}
	if err := w.checkSenderKey(key); err != nil {
		return nil, nil, err
	}
	w.node.ConfirmDatabase()
	i, err := w.findOrAddIncarnation(from.Incarnation)
	if err != nil {
		return nil, nil, err
	}
	return w, i, nil
}

// openOrAddNode is openNode, but gives a name that the hub does not know an entry without a key.
func (s *Session) openOrAddNode(name string) (*nodeWork, error) {
	w, err := s.openNode(name)
	if w != nil || err != nil {
		return w, err
	}
	if err := s.ledger.Nodes().Save(ledger.NewVacantNode(name, s.Now())); err != nil {
		return nil, err
	}
	return s.openNode(name)
}

// checkSenderKey returns an error unless the key is the node's present key, and the node is not paused.
// It records an unknown key as an applicant.
func (w *nodeWork) checkSenderKey(key uint32) error {
	node := w.node
	switch {
	case node.HasEnded(key):
		return fmt.Errorf("%w: the key of %s is revoked", ErrRefused, node.Name)
	case node.KeyID != key:
		node.AddApplicant(key, w.session.Now())
		if err := w.save(); err != nil {
			return err
		}
		return &WaitError{ledger.StallUnknownKey, "its key waits to be admitted"}
	case node.State == ledger.Paused:
		return fmt.Errorf("%w until %s is resumed", ErrWait, node.Name)
	}
	return nil
}

// findOrAddIncarnation returns the node's incarnation with the given id. A second incarnation under one key shows
// that the node was restored or copied.
func (w *nodeWork) findOrAddIncarnation(id txfile.Incarnation) (*ledger.Incarnation, error) {
	live := 0
	for _, i := range w.incarnations {
		if i.ID == id {
			return i, nil
		}
		if w.session.Now().Sub(i.LastContact) < w.session.retain {
			live++
		}
	}
	if live >= maxIncarnations {
		const format = "%w: %s has been restored or copied %d times within `retain`; revoke it and add it again"
		return nil, fmt.Errorf(format, ErrRefused, w.node.Name, live)
	}
	hasSameKey := func(i *ledger.Incarnation) bool { return ledger.KeyID(i.ID) == ledger.KeyID(id) }
	if slices.ContainsFunc(w.incarnations, hasSameKey) {
		w.node.RecordForkTime(w.session.Now())
	}
	i := &ledger.Incarnation{Node: w.node.ID, Name: w.node.Name, ID: id, Dormant: true, Base: w.node.FirstBase}
	w.incarnations = append(w.incarnations, i)
	return i, nil
}

// readHeader records the upload's header, and reports whether the file is the next to apply.
func (in *intake) readHeader() (isNext bool, err error) {
	i, u := in.incarnation, in.upload
	if revocation := in.work.node.Revocation(ledger.KeyID(i.ID)); revocation != nil {
		return false, in.keepRevoked(revocation)
	}
	if err := in.checkResends(); err != nil {
		return false, err
	}
	if stranded := in.work.node.StrandedFile(i.ID, u.Position); stranded != nil {
		return false, in.revisitStranded(stranded)
	}
	isEarly := u.Position.Number > i.Up.Number+1
	if isEarly && u.Position.Number <= i.Early.Number && !i.Dormant {
		return false, in.revisitEarlyFile()
	}
	isNext = i.IsNext(u.Header)
	if isNext {
		i.BeginFile(u.Header)
	}
	if err := in.recordHeader(isNext); err != nil {
		return false, err
	}
	if !isNext {
		return false, in.passOver(isEarly)
	}
	if err := in.checkMayApply(); err != nil {
		return false, err
	}
	return true, nil
}

// passOver handles a file that is not the next. It returns nil if the file is needed no more.
func (in *intake) passOver(isEarly bool) error {
	switch {
	case in.isOffChain():
		return in.strand()
	case isEarly:
		in.incarnation.RecordEarlyFile(in.upload.Position)
		return in.waitForMissingFile()
	}
	return nil
}

// revisitEarlyFile handles a file that is still before its turn, and whose header has been recorded before.
// It returns nil if the file is needed no more.
func (in *intake) revisitEarlyFile() error {
	if in.isOffChain() {
		return in.strand()
	}
	isSilent := in.session.Now().Sub(in.incarnation.LastContact) > in.session.retain
	isCopy := func(other *ledger.Incarnation) bool {
		return other != in.incarnation && ledger.KeyID(other.ID) == ledger.KeyID(in.incarnation.ID)
	}
	if isSilent && slices.ContainsFunc(in.work.incarnations, isCopy) {
		return in.keepStranded()
	}
	// The node may be waiting to be told that a file is missing, and send no note.
	in.incarnation.RequireRedelivery()
	return in.waitForMissingFile()
}

// isNote reports whether the upload only reports the node's progress.
func (in *intake) isNote() bool { return in.upload.Position.Number == 0 }

// recordHeader records what the node says of itself: its progress, its release, its account and its needs.
func (in *intake) recordHeader(isNext bool) error {
	i, u := in.incarnation, in.upload
	i.RecordContact(in.session.Now(), in.session.lastSender != i.ID, u.Up.Speed)
	in.session.lastSender = i.ID
	i.RecordEpoch(u.Up.Epoch)
	if err := in.endSilence(); err != nil {
		return err
	}
	if err := in.recordAcknowledgement(isNext); err != nil {
		return err
	}
	if in.isNote() || isNext {
		if err := in.recordRelease(); err != nil {
			return err
		}
	}
	if err := in.recordAccount(); err != nil {
		return err
	}
	if err := in.recordRefreshNeeds(); err != nil {
		return err
	}
	if u.Ack == i.Acked {
		i.RecordNeeds(u.Schema, in.knownWants(), u.Up.Keys)
		if in.isNote() && u.Previous == i.Up && u.Txs == i.Txs {
			i.MarkCaughtUp(in.lastKnownCycle(in.ackedCycle()))
		}
	}
	i.RequireRedelivery()
	return nil
}

// checkMayApply returns ErrWait if the next file of the chain cannot be applied yet.
func (in *intake) checkMayApply() error {
	switch {
	case in.incarnation.ClaimsRestore:
		return fmt.Errorf("%w until an epoch has begun", ErrWait)
	case in.incarnation.NeedsAccount(in.upload.Header):
		return &WaitError{ledger.StallMissing, "the hub was restored, and its work waits until it has synced again"}
	}
	return in.checkNotBlocked()
}

// knownWants returns the node's last Want for each table that exists.
func (in *intake) knownWants() (wants []protocol.KeyRequest) {
	seen := map[txfile.TableID]bool{}
	for _, want := range slices.Backward(in.upload.Up.KeyRequests) {
		if in.catalog.tables[want.Table] != nil && !seen[want.Table] {
			wants = append(wants, want)
			seen[want.Table] = true
		}
	}
	return wants
}

// recordRelease records which release of Satchel wrote the upload. The node gets an answer to any change: its
// release repeated, or the instruction to upgrade.
func (in *intake) recordRelease() error {
	i, u := in.incarnation, in.upload
	if reported := u.Up.Release; reported != "" {
		i.RecordRelease(clipText(reported[:min(len(reported), maxRelease)]))
	}
	changed := i.RecordFormat(u.Version)
	if !changed || i.Format < txfile.Version {
		return nil
	}
	return in.ledger.Files().DropUpgrade(i)
}

// recordAcknowledgement records the cycle that the node says it has applied.
func (in *intake) recordAcknowledgement(isNext bool) error {
	i, ack := in.incarnation, in.upload.Ack
	if ack.Number < i.Acked.Number && !i.Dormant {
		// The file is old, or its node has been restored. A fresh header from the hub lets the node tell which.
		if !isNext {
			i.RequireFile()
		}
		return nil
	}
	if ack == i.Acked && !i.Dormant {
		return nil
	}
	sent, lastNotice, err := in.findSentFile(ack)
	if err != nil {
		return err
	}
	if sent {
		i.Acknowledge(ack)
		return in.dropAcknowledged(lastNotice)
	}
	if canContinue := i.AcknowledgeWithdrawn(ack); canContinue {
		return nil
	}
	return in.rejoin()
}

// dropAcknowledged drops the files that the node has applied, and the notices in them that are no longer needed.
func (in *intake) dropAcknowledged(lastNotice int64) error {
	i, node := in.incarnation, in.work.node
	if err := in.ledger.Files().DropThrough(i, in.ackedCycle()); err != nil {
		return err
	}
	if node.LastNotice == 0 {
		return nil
	}
	node.AcknowledgeNotices(lastNotice)
	return in.ledger.Notices().Purge(node, min(in.session.State.Horizon, i.Base))
}

// rejoin starts a new chain of files from wherever the node stands: it is new,
// or back after a long silence, or it has seen cycles that this hub has not.
func (in *intake) rejoin() error {
	i, u, state := in.incarnation, in.upload, in.session.State
	acked := in.ackedCycle()
	if acked > state.Cycle+maxLostCycles {
		return fmt.Errorf("%w: it names cycle %d, which no hub of this age can have reached", ErrRefused, acked)
	}
	cycle, err := in.ledger.Cycles().ByNumber(acked)
	if err != nil {
		return err
	}
	parting := state.PartingFrom(u.Up.Epoch)
	isLost := cycle == nil || cycle.Position != u.Ack
	if acked <= state.Horizon { // The record of that cycle is purged.
		isLost = i.Format > 1 && u.Ack != i.Acked && acked > parting.MaybeShared
	}
	if isLost {
		restoreIsUnknown := u.Up.Epoch.Number() >= state.Epoch().Number()
		i.RecordLoss(acked, parting, restoreIsUnknown)
	}
	i.Rejoin(u.Header)
	return in.ledger.Files().DropThrough(i, math.MaxInt64)
}
