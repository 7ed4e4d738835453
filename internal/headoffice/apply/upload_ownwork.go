package apply

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/ownwork"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file records what an upload's transactions wrote, so that the next cycle need not send that back to the node.

const (
	// maxOwnWork bounds the bytes that are recorded of one upload.
	maxOwnWork = 4 << 20
	// maxOwnChanges is the most changes that a transaction may have, and still be worth reading for the record.
	maxOwnChanges = 100_000
	// minOwnWeight is the value.Size of the values from which a reference is shorter than the rows.
	minOwnWeight = 128
)

// ownWrites says where the writes of one transaction lie in ownWorkRecorder.writes.
type ownWrites struct {
	tx         txfile.TxNumber
	start, end int
	// weight is the value.Size of the values.
	weight int
}

// writtenTransaction is a transaction as its node wrote it, before any of its values is converted.
type writtenTransaction struct {
	number txfile.TxNumber
	memory []txfile.Change
	stream ledger.Changes
}

// ownWorkRecorder keeps what an upload's transactions wrote, as their node has it, until they have their verdicts.
type ownWorkRecorder struct {
	// reading has the goroutine that uses the other fields, if there is one.
	reading errgroup.Group
	// writes has all the writes that have been read.
	writes  ownwork.Writes
	unsaved []ownWrites
}

// nodeKeeps reports whether the node will still have a transaction in its log when the verdict arrives, and can
// follow a reference to it. A node forgets a transaction once it has had a verdict, from whichever past of the hub.
func (in *intake) nodeKeeps(tx *Transaction) bool {
	i := in.incarnation
	isFirstVerdict := tx.Number > max(i.Txs, in.upload.Up.Decided)
	isOfThisEpoch := in.ackedCycle() >= i.LostBefore && !in.work.uploadPredatesEpoch()
	return in.upload.Version > 1 && isFirstVerdict && isOfThisEpoch && !i.Detached()
}

// mayRecord reports whether a transaction's writes are worth reading for the record.
func (in *intake) mayRecord(tx *Transaction) bool {
	return in.nodeKeeps(tx) && !tx.lacksValues && tx.Count <= maxOwnChanges
}

// add notes what transactions wrote. It reads those in memory in another goroutine, while they are applied.
func (r *ownWorkRecorder) add(txs []writtenTransaction) error {
	if err := r.reading.Wait(); err != nil {
		return err
	}
	readAll := func() error {
		for _, tx := range txs {
			if err := r.read(tx); err != nil {
				return err
			}
		}
		return nil
	}
	if len(txs) == 0 || slices.ContainsFunc(txs, func(tx writtenTransaction) bool { return tx.stream != nil }) {
		return readAll()
	}
	r.reading.Go(readAll)
	return nil
}

// read notes nothing past the bounds, or of a transaction with a report or a patch: the node's log may have those in
// another form than its file.
func (r *ownWorkRecorder) read(tx writtenTransaction) error {
	writes := r.writes
	weight := 0
	for block, err := range (&Transaction{Memory: tx.memory, Stream: tx.stream}).changes {
		if err != nil {
			return err
		}
		for i := range block {
			c := &block[i]
			writes = writes.With(c)
			weight += value.Size(c.New)
			if c.Op == txfile.Report || c.Patched || len(writes) > maxOwnWork {
				return nil
			}
		}
	}
	if len(writes) > len(r.writes) {
		r.unsaved = append(r.unsaved, ownWrites{tx: tx.number, start: len(r.writes), end: len(writes), weight: weight})
		r.writes = writes
	}
	return nil
}

// take removes the writes of the transactions up to a number, and returns them as runs, with their weight.
func (r *ownWorkRecorder) take(through txfile.TxNumber) (runs []ownwork.Run, weight int) {
	start := 0
	for len(r.unsaved) > 0 && r.unsaved[0].tx <= through {
		next := r.unsaved[0]
		r.unsaved = r.unsaved[1:]
		if len(runs) == 0 || runs[len(runs)-1].Last+1 != next.tx {
			runs = append(runs, ownwork.Run{First: next.tx})
			start = next.start
		}
		run := &runs[len(runs)-1]
		run.Last = next.tx
		run.Writes = r.writes[start:next.end]
		weight += next.weight
	}
	return runs, weight
}

// saveOwnWork stores the writes of the last transactions to be decided, unless they are too few to be worth it.
func (in *intake) saveOwnWork() error {
	if err := in.ownWork.reading.Wait(); err != nil {
		return err
	}
	runs, weight := in.ownWork.take(in.incarnation.Txs)
	if weight < minOwnWeight {
		return nil
	}
	for _, run := range runs {
		if err := in.ledger.OwnWork().Save(in.incarnation, run); err != nil {
			return err
		}
	}
	return nil
}
