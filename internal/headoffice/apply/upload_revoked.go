package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
	"github.com/satchel/satchel/txfile"
)

// The most that the hub keeps of what arrives under a key after its revocation.
const (
	maxLateTransactions = 2000
	maxLateBytes        = 32 << 20
	// changeBytes is what a change counts for, beside its values.
	changeBytes = 64
)

var errNoRoom = errors.New("the hub keeps no more of what arrives under it")

// revokedUpload is the state of reading an upload under an ended key. Nobody can tell
// from a file whether a thief wrote it, so nothing is applied: each transaction
// that the hub has not had becomes an open reject. None is held, since a held reject
// gets applied unasked. Files need not come in order.
type revokedUpload struct {
	intake     *intake
	revocation *ledger.Revocation
	// delivered is set if the file was in the mailbox when the key was ended.
	delivered bool
}

// keepRevoked stores, as rejects, the work in an upload whose key has been ended.
func (in *intake) keepRevoked(revocation *ledger.Revocation) error {
	u := in.upload
	delivery := ledger.Delivery{Incarnation: u.Incarnation, Position: u.Position, Size: u.Size}
	at := slices.Index(revocation.Delivered, delivery)
	r := revokedUpload{intake: in, revocation: revocation, delivered: at >= 0}
	err := r.keepAll()
	if errors.Is(err, errNoRoom) {
		return r.refuseRest()
	}
	if err != nil {
		return err
	}
	if r.delivered {
		revocation.Delivered = slices.Delete(revocation.Delivered, at, at+1)
	}
	return nil
}

func (r revokedUpload) keepAll() error {
	in := r.intake
	rejectsBefore := in.session.pendingTally.Rejects
	if err := in.eachTransaction(r.keepTransaction); err != nil {
		return err
	}
	if in.session.pendingTally.Rejects > rejectsBefore {
		in.session.pendingTally.Add(ledger.Tally{Files: 1, Bytes: in.upload.Size})
	}
	return nil
}

// refuseRest gives up the rest of a file, and saves what has been kept of it.
func (r revokedUpload) refuseRest() error {
	if r.revocation.Unlisted {
		return ErrWait // The file may have been delivered in time.
	}
	if err := r.intake.save(); err != nil {
		return err
	}
	return fmt.Errorf("%w: the key of %s is revoked, and %w", ErrRefused, r.intake.work.node.Name, errNoRoom)
}

// keepTransaction makes a reject of a transaction, unless the hub has had it. Without a reject, which counts against
// the limits, the hub keeps no copies of the transaction's values either.
func (r revokedUpload) keepTransaction(tx *Transaction) error {
	in := r.intake
	if !tx.HasPatches && !tx.WritesLarge {
		return r.rejectUnlessKnown(tx)
	}
	if err := in.ledger.Tx.Savepoint(); err != nil {
		return err
	}
	rejectsBefore := in.session.pendingTally.Rejects
	err := r.rejectUnlessKnown(tx)
	if in.session.pendingTally.Rejects > rejectsBefore || r.delivered {
		return errors.Join(err, in.ledger.Tx.Release())
	}
	if undoErr := in.ledger.Tx.Undo(); undoErr != nil {
		return undoErr
	}
	return err
}

func (r revokedUpload) rejectUnlessKnown(tx *Transaction) error {
	in := r.intake
	digest := transactionDigest(tx)
	known, doubtful, err := r.recognize(tx, digest)
	if known || err != nil {
		return err
	}
	e, err := in.expand(tx) // even one without patches may write the base of a later patch
	if err != nil {
		return err
	}
	defer e.close()
	why := r.reason(doubtful)
	if e.tx.lacksValues {
		// Under another digest, the transaction is still unknown if its node sends it whole.
		digest.Tags = ^digest.Tags
		known, err := in.ledger.NodeKeys().HasRevokedTx(in.work.node.ID, r.revocation.KeyID, tx.Number, digest)
		if known || err != nil {
			return err
		}
		why.message += "; NULL stands for large values that only the node has, and sends when it next syncs"
	}
	return r.addReject(e, digest, why)
}

// addReject stores a transaction as a reject, unless it holds no work of the node's.
func (r revokedUpload) addReject(e *expansion, digest ledger.Digest, why *failure) error {
	in := r.intake
	report, err := firstReport(e.tx)
	if err != nil {
		return err
	}
	if report != nil {
		if err := r.applyReport(e.tx, *report); err != nil {
			return err
		}
	}
	reject, tx, err := in.untriedReject(e.tx)
	if reject == nil || err != nil {
		return err
	}
	if err := r.countAgainstLimit(tx); err != nil {
		return err
	}
	setFailure(reject, why)
	if err := in.session.addUnannouncedReject(reject, tx.changes); err != nil {
		return err
	}
	in.recordRelayed(tx)
	in.session.pendingTally.Add(ledger.Tally{Transactions: 1, Changes: tx.Count})
	return in.ledger.NodeKeys().SaveRevokedTx(in.work.node.ID, r.revocation.KeyID, tx.Number, digest)
}

// recognize reports whether the hub has had a transaction, before the revocation or since. An unknown transaction is
// doubtful if it comes from a restored node, and may repeat a part of another transaction.
func (r revokedUpload) recognize(tx *Transaction, digest ledger.Digest) (known, doubtful bool, err error) {
	in := r.intake
	hadVerdict := tx.Number <= in.upload.Up.Decided
	for _, other := range r.revocation.Incarnations {
		if tx.Number <= other.InheritedTxs || tx.Number > other.Txs {
			continue
		}
		theirs, kept, err := in.readDigest(other, tx.Number)
		if err != nil {
			return false, false, err
		}
		switch {
		case kept && theirs == digest:
			return true, false, nil
		case !kept && (other.ID == in.incarnation.ID || hadVerdict):
			return true, false, nil
		case !kept || runOf(theirs.Tags) == runOf(digest.Tags):
			doubtful = true
		}
	}
	if r.revocation.Unrecorded && hadVerdict {
		return true, false, nil
	}
	known, err = in.ledger.NodeKeys().HasRevokedTx(in.work.node.ID, r.revocation.KeyID, tx.Number, digest)
	return known, doubtful, err
}

// applyReport acts on the reports that still matter, if they came before the revocation.
func (r revokedUpload) applyReport(tx *Transaction, report protocol.Report) error {
	in := r.intake
	if !r.delivered {
		return nil
	}
	in.setWriter(tx)
	tx.cleanOrigin()
	switch {
	case report.Out != nil:
		in.incarnation.RecordTakenOut(*report.Out)
	case report.Result != nil && report.Result.Call != nil && report.Result.Call.Hops > 0:
		return in.work.relayResult(tx, *report.Result)
	case report.Result != nil:
		return in.ledger.Requests().SaveResult(protocol.PathOf(in.work.node.Name, tx.Origin), *report.Result)
	}
	return nil
}

// countAgainstLimit counts a transaction that came after the revocation, or returns errNoRoom.
func (r revokedUpload) countAgainstLimit(tx *Transaction) error {
	if r.delivered {
		return nil
	}
	late := r.revocation.Late
	late.Transactions++
	err := txfile.Each(tx.changes, func(c txfile.Change) error {
		late.Bytes += int64(changeBytes + len(c.Columns) + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New))
		return nil
	})
	if err != nil {
		return err
	}
	if late.Transactions > maxLateTransactions || late.Bytes > maxLateBytes {
		return errNoRoom
	}
	r.revocation.Late = late
	return nil
}

// reason returns the failure that a reject under the ended key shows.
func (r revokedUpload) reason(doubtful bool) *failure {
	f := &failure{kind: rejects.Denied, cause: rejects.CauseAfterRevocation}
	if r.delivered {
		f.cause = rejects.CauseRevoked
	}
	f.message = f.cause
	if r.revocation.Unrecorded {
		f.message += "; an earlier Satchel revoked the node, and some of this may have been applied before"
	} else if doubtful {
		f.message += "; the node had been restored or copied, and some of this may have been applied before"
	}
	return f
}
