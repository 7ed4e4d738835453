package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// revokedUpload is the reading of an upload under an ended key. Nobody can tell
// from a file whether a thief wrote it, so nothing is applied: each transaction
// that the hub has not had becomes an open reject. None is held, since what is held
// gets applied unasked. Files need not come in order.
type revokedUpload struct {
	intake     *intake
	revocation *ledger.Revocation
	// delivered is set if the file was in the mailbox when the key was ended.
	delivered bool
}

// keepRevoked stores the work in an upload whose key has been ended.
func (in *intake) keepRevoked(revocation *ledger.Revocation) error {
	delivery := ledger.Delivery{Incarnation: in.upload.Incarnation, Position: in.upload.Position, Size: in.upload.Size}
	at := slices.Index(revocation.Delivered, delivery)
	r := revokedUpload{intake: in, revocation: revocation, delivered: at >= 0}
	err := r.keepAll()
	if errors.Is(err, errNoRoom) {
		return r.refuse()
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
	number, before := in.upload.Txs, in.session.pendingTally.Rejects
	for group, err := range in.upload.Groups {
		if err != nil {
			return err
		}
		for _, tx := range group {
			number++
			tx.Number = number
			if err := r.keep(tx); err != nil {
				return err
			}
		}
	}
	if in.session.pendingTally.Rejects > before {
		in.session.pendingTally.Add(ledger.Tally{Files: 1, Bytes: in.upload.Size})
	}
	return nil
}

// refuse gives up the rest of a file, and saves what has been kept of it.
func (r revokedUpload) refuse() error {
	if r.revocation.Unlisted {
		return ErrWait // it may have been delivered in time
	}
	if err := r.intake.save(); err != nil {
		return err
	}
	return fmt.Errorf("%w: the key of %s is revoked, and %w", ErrRefused, r.intake.work.node.Name, errNoRoom)
}

func (r revokedUpload) keep(tx *Transaction) error {
	in := r.intake
	digest := ledger.Digest{Tags: tx.Digest, Changes: uint32(tx.Count)}
	known, doubtful, err := r.recognize(tx, digest)
	if known || err != nil {
		return err
	}
	in.setWriter(tx)
	reject := &ledger.Reject{Writer: tx.writer}
	report, err := firstReport(tx)
	if err != nil {
		return err
	}
	if report != nil {
		if err := r.takeReport(*report); err != nil {
			return err
		}
		tx = withoutReport(tx)
		reject.Oversized, reject.Apart, reject.Adopted = report.Oversized, report.Differences, report.Adopted
	}
	// What follows a refusal or survivors is the hub's own, and no work of the node's.
	if tx.Count == 0 || report != nil && (report.Refused != nil || report.Survivors) {
		return nil
	}
	if err := r.countAgainstLimit(tx); err != nil {
		return err
	}
	reject.Node, reject.Site, reject.Created = in.work.node.Name, rejects.AtHub, in.session.Now()
	reject.Label = strings.ToValidUTF8(tx.Label[:min(len(tx.Label), protocol.MaxLabel)], "\uFFFD")
	setFailure(reject, r.reason(doubtful))
	if err := in.ledger.Rejects().Add(reject, &in.session.rejectIDs, tx.changes); err != nil {
		return err
	}
	in.session.pendingTally.Add(ledger.Tally{Transactions: 1, Changes: tx.Count, Rejects: 1})
	return in.ledger.NodeKeys().SaveRevokedTx(in.work.node.ID, r.revocation.KeyID, tx.Number, digest)
}

// recognize reports whether the hub has had a transaction, before the revocation or
// since. An unknown one is doubtful if a restored node may repeat a part of another in it.
func (r revokedUpload) recognize(tx *Transaction, digest ledger.Digest) (known, doubtful bool, err error) {
	in := r.intake
	for _, other := range r.revocation.Incarnations {
		if tx.Number <= other.InheritedTxs || tx.Number > other.Txs {
			continue
		}
		theirs, kept, err := in.digestOf(other, tx.Number)
		switch {
		case err != nil:
			return false, false, err
		case kept && theirs == digest:
			return true, false, nil
		case !kept && (other.ID == in.incarnation.ID || tx.Number <= in.upload.Up.Settled):
			return true, false, nil
		case !kept || theirs.Tags>>16 == digest.Tags>>16:
			doubtful = true
		}
	}
	if r.revocation.Unrecorded && tx.Number <= in.upload.Up.Settled {
		return true, false, nil
	}
	known, err = in.ledger.NodeKeys().HasRevokedTx(in.work.node.ID, r.revocation.KeyID, tx.Number, digest)
	return known, doubtful, err
}

// takeReport acts on the reports that still matter, if they came in time.
func (r revokedUpload) takeReport(report protocol.Report) error {
	switch {
	case !r.delivered:
	case report.Out != nil:
		r.intake.incarnation.TakenOut = slices.Sorted(slices.Values(*report.Out))
	case report.Result != nil:
		return r.intake.ledger.Requests().SaveResult(r.intake.work.node.Name, *report.Result)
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
