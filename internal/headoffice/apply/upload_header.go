package apply

import (
	"fmt"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

const (
	// maxIncarnations bounds those of one node that have called in within `retain`.
	maxIncarnations = 64
	// maxLostCycles bounds how far ahead of a restored hub a node can be.
	maxLostCycles = 1 << 28
	// maxRelease bounds the bytes of a release's name.
	maxRelease = 100
)

// identifySender finds the node and the incarnation behind an authentic file. A restored
// hub may have forgotten either. It takes back an incarnation, but no key.
func (s *Session) identifySender(from txfile.Address) (*nodeWork, *ledger.Incarnation, error) {
	w, err := s.openOrAddNode(from.Node)
	if err != nil {
		return nil, nil, err
	}
	node, key := w.node, ledger.KeyID(from.Incarnation)
	if revocation := node.Revocation(key); revocation != nil {
		return w, revocation.Incarnation(from.Incarnation), nil
	}
	switch {
	case node.HasEnded(key):
		return nil, nil, fmt.Errorf("%w: the key of %s is revoked", ErrRefused, node.Name)
	case node.KeyID != key:
		node.AddApplicant(key, s.Now())
		if err := w.save(); err != nil {
			return nil, nil, err
		}
		return nil, nil, &WaitError{ledger.StallUnknownKey, "its key waits to be admitted"}
	case node.State == ledger.Paused:
		return nil, nil, fmt.Errorf("%w until %s is resumed", ErrWait, node.Name)
	}
	node.Unfinished = false
	if node.Ticket != nil && node.Ticket.Joiner == nil {
		node.Ticket = nil // it was used after the backup
	}
	live := 0
	for _, i := range w.incarnations {
		if i.ID == from.Incarnation {
			return w, i, nil
		}
		if s.Now().Sub(i.LastContact) < s.retain {
			live++
		}
	}
	if live >= maxIncarnations {
		return nil, nil, fmt.Errorf("%w: %s has been restored or copied %d times within `retain`; revoke it and add it again",
			ErrRefused, node.Name, live)
	}
	if slices.ContainsFunc(w.incarnations, func(i *ledger.Incarnation) bool { return ledger.KeyID(i.ID) == key }) {
		node.Forked = s.Now()
	}
	i := &ledger.Incarnation{Node: node.ID, Name: node.Name, ID: from.Incarnation, Dormant: true, Base: node.FirstBase}
	w.incarnations = append(w.incarnations, i)
	return w, i, nil
}

// openOrAddNode is open, but gives a name that the hub does not know an entry without a key.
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

// readHeader takes in the upload's header, and reports whether the file is the next to apply.
func (in *intake) readHeader() (next bool, err error) {
	i, u := in.incarnation, in.upload
	if revocation := in.work.node.Revocation(ledger.KeyID(i.ID)); revocation != nil {
		return false, in.keepRevoked(revocation)
	}
	if err := in.checkResends(); err != nil {
		return false, err
	}
	note, early := u.Position.Number == 0, u.Position.Number > i.Up.Number+1
	if early && i.Early.Number >= u.Position.Number && i.Early.Number > i.Up.Number && !i.Dormant {
		if in.session.Now().Sub(i.LastContact) > in.session.retain {
			return false, nil // it belongs to a copy that has gone its own way
		}
		// The node may be waiting for the hub's word that a file is missing, and send no note.
		i.RequireRedelivery()
		return false, in.waitForMissingFile()
	}
	next = i.IsNext(u.Header)
	if next {
		i.BeginFile(u.Header)
	}
	i.RecordContact(in.session.Now(), in.session.lastSender != i.ID, u.Up.Speed)
	in.session.lastSender = i.ID
	i.RecordEpoch(u.Up.Epoch)
	if u.Ack.Number < i.Acked.Number && !i.Dormant {
		// It is old, or its node has been restored. A fresh header lets the node tell.
		if !next {
			i.RequireFile()
		}
	} else if err := in.acknowledge(); err != nil {
		return false, err
	}
	if note || next {
		if err := in.recordRelease(); err != nil {
			return false, err
		}
	}
	if err := in.takeAccount(); err != nil {
		return false, err
	}
	if u.Ack == i.Acked {
		i.RecordNeeds(u.Schema, in.knownWants(), u.Up.Keys)
		if note && u.Previous == i.Up && u.Txs == i.Txs {
			i.MarkCaughtUp(in.lastKnownCycle(u.Ack.Number))
		}
	}
	i.RequireRedelivery()
	if early {
		i.Early = u.Position
		return false, in.waitForMissingFile()
	}
	if !next {
		return false, nil
	}
	if i.ClaimsRestore {
		return false, fmt.Errorf("%w until an epoch has begun", ErrWait)
	}
	if i.NeedsAccount(u.Header) {
		return false, waitForAccount()
	}
	return true, in.checkNotBlocked()
}

// knownWants keeps a node's last Want for each table that exists.
func (in *intake) knownWants() (wants []protocol.Want) {
	seen := map[txfile.TableID]bool{}
	for _, want := range slices.Backward(in.upload.Up.Wants) {
		if in.catalog.tables[want.Table] != nil && !seen[want.Table] {
			wants = append(wants, want)
			seen[want.Table] = true
		}
	}
	return wants
}

// recordRelease takes in which Satchel wrote the upload. The node is owed an answer
// to any change: its release repeated, or the word to upgrade.
func (in *intake) recordRelease() error {
	i, u := in.incarnation, in.upload
	if reported := u.Up.Release; reported != "" {
		i.RecordRelease(clip(reported[:min(len(reported), maxRelease)]))
	}
	changed := i.RecordFormat(u.Version)
	if !changed || i.Format < txfile.Version {
		return nil
	}
	return in.ledger.Files().DropUpgrade(i)
}

// acknowledge takes in the cycle that the node says it has applied.
func (in *intake) acknowledge() error {
	i, ack := in.incarnation, in.upload.Ack
	if ack == i.Acked && !i.Dormant {
		return nil
	}
	sent, notice, err := in.ledger.Files().Sent(i, ack)
	if err != nil {
		return err
	}
	if !sent {
		if i.AcknowledgeWithdrawn(ack) {
			return nil
		}
		return in.rejoin()
	}
	i.Acknowledge(ack)
	if err := in.ledger.Files().DropThrough(i, ack.Number); err != nil || in.work.node.LastNotice == 0 {
		return err
	}
	in.work.node.AckedNotice = max(in.work.node.AckedNotice, notice)
	return in.ledger.Notices().Purge(in.work.node, min(in.session.State.Horizon, i.Base))
}

// rejoin starts a new chain of files from wherever the node stands: it is new,
// or back after a long silence, or it has seen cycles that this hub has not.
func (in *intake) rejoin() error {
	i, u := in.incarnation, in.upload
	if u.Ack.Number > in.session.State.Cycle+maxLostCycles {
		return fmt.Errorf("%w: it names cycle %d, which no hub of this age can have reached", ErrRefused, u.Ack.Number)
	}
	cycle, err := in.ledger.Cycles().ByNumber(u.Ack.Number)
	if err != nil {
		return err
	}
	branch, epoch := in.session.State.BranchFrom(u.Up.Epoch), in.session.State.Epoch()
	lost := cycle == nil || cycle.Position != u.Ack
	if u.Ack.Number <= in.session.State.Horizon {
		lost = i.Format > 1 && u.Ack != i.Acked && u.Ack.Number > branch.MaybeShared // the record of its cycle is purged
	}
	if lost {
		i.RecordLoss(u.Ack.Number, branch, u.Up.Epoch.Number() >= epoch.Number())
	}
	i.Rejoin(u.Header)
	return in.ledger.Files().DropThrough(i, math.MaxInt64)
}
