package apply

import (
	"slices"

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

// ownWrites is what one transaction wrote, as its node has it.
type ownWrites struct {
	writes ownwork.Writes
	// weight is the value.Size of the values.
	weight int
}

// ownWorkRecorder gathers the writes of an upload's transactions as they get their verdicts.
type ownWorkRecorder struct {
	unsaved []ownwork.Run
	// weight is that of the unsaved runs.
	weight int
	// size counts the bytes of all the writes that have been read.
	size    int
	scratch ownwork.Writes
}

// nodeKeeps reports whether the node will still have a transaction in its log when the verdict arrives, and can
// follow a reference to it. A node forgets a transaction once it has had a verdict, from whichever past of the hub.
func (in *intake) nodeKeeps(tx *Transaction) bool {
	i := in.incarnation
	isFirstVerdict := tx.Number > max(i.Txs, in.upload.Up.Decided)
	isOfThisEpoch := in.ackedCycle() >= i.LostBefore && !in.work.uploadPredatesEpoch()
	return in.upload.Version > 1 && isFirstVerdict && isOfThisEpoch && !i.Detached()
}

// readOwnWrites notes what a transaction wrote, before its values are converted.
func (in *intake) readOwnWrites(tx *Transaction) (err error) {
	if in.nodeKeeps(tx) {
		tx.own, err = in.ownWork.read(tx)
	}
	return err
}

// read returns the writes of a transaction. It returns none past the bounds, or for a transaction that has a
// report or a patch: the node's log may have those in another form than its file.
func (r *ownWorkRecorder) read(tx *Transaction) (ownWrites, error) {
	if tx.Count > maxOwnChanges {
		return ownWrites{}, nil
	}
	r.scratch = r.scratch[:0]
	weight := 0
	for block, err := range tx.changes {
		if err != nil {
			return ownWrites{}, err
		}
		for i := range block {
			c := &block[i]
			r.scratch = r.scratch.With(c)
			weight += value.Size(c.New)
			if c.Op == txfile.Report || c.Patched || r.size+len(r.scratch) > maxOwnWork {
				return ownWrites{}, nil
			}
		}
	}
	r.size += len(r.scratch)
	return ownWrites{writes: slices.Clone(r.scratch), weight: weight}, nil
}

// add takes a transaction that has its verdict.
func (r *ownWorkRecorder) add(tx *Transaction) {
	if len(tx.own.writes) == 0 {
		return
	}
	if len(r.unsaved) == 0 || r.unsaved[len(r.unsaved)-1].Last+1 != tx.Number {
		r.unsaved = append(r.unsaved, ownwork.Run{First: tx.Number})
	}
	run := &r.unsaved[len(r.unsaved)-1]
	run.Last = tx.Number
	run.Writes = append(run.Writes, tx.own.writes...)
	r.weight += tx.own.weight
}

// saveOwnWork stores the writes of the last transactions to be decided, unless they are too few to be worth it.
func (in *intake) saveOwnWork() error {
	runs, weight := in.ownWork.unsaved, in.ownWork.weight
	in.ownWork.unsaved, in.ownWork.weight = nil, 0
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
