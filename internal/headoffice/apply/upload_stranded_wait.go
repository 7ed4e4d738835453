package apply

import (
	"errors"

	"github.com/satchel/satchel/internal/headoffice/ledger"
)

// This file finds stranded uploads, and has them wait. The database that wrote such a file usually still exists,
// notices that it was restored or copied, and sends the work again. Nobody then needs to see a reject.

// maxStranded bounds the stranded files of one node that wait. The work in any further file is kept at once.
const maxStranded = 256

var (
	errStranded = &WaitError{ledger.StallStranded, "its node may send the same work again"}
	errNewWork  = errors.New("the hub has not had this transaction")
)

// isOffChain reports whether the upload, which is not the next file, can never be: its place in the chain is taken,
// or it follows a stranded file. It may just repeat a file that was applied.
func (in *intake) isOffChain() bool {
	i, u := in.incarnation, in.upload
	if u.Position.Number > i.Up.Number+1 {
		return u.Previous == i.Stranded || in.work.node.StrandedFile(i.ID, u.Previous) != nil
	}
	return !in.isNote() && u.Position != i.Up
}

// strand begins the wait of an upload that is off its chain. It returns nil if the file is needed no more.
func (in *intake) strand() error {
	in.incarnation.RecordStranded(in.upload.Position)
	err := in.eachTransaction(in.checkIsRepeat)
	if !errors.Is(err, errNewWork) {
		return err
	}
	node, s := in.work.node, in.session
	if len(node.Stranded) >= maxStranded {
		return in.keepStranded()
	}
	node.AddStranded(&ledger.StrandedFile{
		Incarnation: in.incarnation.ID, Position: in.upload.Position, Cycle: s.State.Cycle, Since: s.Now(),
	}, s.retain)
	in.incarnation.RequireFile() // The wait ends with the node's answer.
	return errStranded
}

// checkIsRepeat returns errNewWork unless the hub has had a transaction. A transaction whose digest is purged counts
// as had, since an old file is far more likely to come twice than to come from another past.
func (in *intake) checkIsRepeat(tx *Transaction) error {
	if tx.Number <= in.incarnation.Txs {
		_, kept, err := in.readDigest(in.incarnation, tx.Number)
		if !kept || err != nil {
			return err
		}
	}
	known, err := in.hasHad(tx)
	if known || err != nil {
		return err
	}
	return errNewWork
}

// revisitStranded keeps the work in a stranded upload, if its wait is over.
func (in *intake) revisitStranded(f *ledger.StrandedFile) error {
	in.incarnation.RecordStranded(f.Position)
	if !f.IsDue(in.work.incarnations, in.session.Now(), in.session.retain) {
		return errStranded
	}
	if err := in.keepStranded(); err != nil {
		return err
	}
	in.work.node.DropStranded(f)
	return nil
}
