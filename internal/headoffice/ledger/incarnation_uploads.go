package ledger

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file has the transitions of an Incarnation as its node's files arrive.

// maxFirstTxs bounds the count of transactions that a new incarnation may start from.
const maxFirstTxs = 1 << 62

// IsNext reports whether a file is the node's next, and so can be applied now.
func (i *Incarnation) IsNext(h txfile.Header) bool {
	switch {
	case h.Position.Number != i.Up.Number+1 || h.Previous != i.Up:
		return false
	case i.Partial.Number != 0:
		return i.Partial == h.Position
	}
	startsChain := i.Up.Number == 0 && h.Txs < maxFirstTxs
	return h.Txs == i.Txs || startsChain
}

// BeginFile records that the next file is being applied. The first file of a chain says how many transactions came
// before.
func (i *Incarnation) BeginFile(h txfile.Header) {
	if i.Up.Number == 0 && i.Partial.Number == 0 {
		i.InheritedTxs, i.Txs = h.Txs, h.Txs
	}
}

// RecordVerdict records that a transaction of a file has its verdict.
func (i *Incarnation) RecordVerdict(file txfile.Position, tx txfile.TxNumber, base txfile.Cycle) {
	i.Txs = tx
	i.Partial = file
	i.Base = max(i.Base, base)
	i.NeedsFile = true
}

// FinishFile records that all of a file is applied. base is the cycle that it acknowledged.
func (i *Incarnation) FinishFile(file txfile.Position, base txfile.Cycle) {
	i.Up = file
	i.Partial = txfile.Position{}
	i.WantedWhole = txfile.Position{}
	i.WantedSince = time.Time{}
	i.Base = max(i.Base, base)
	i.forgetRecalled()
	i.NeedsFile = true
}

// RequireWhole has the node asked, until that file is applied, to send it in place of its thin copy. No other
// file can take its place in the chain, so a restored node that lacks it starts a new incarnation.
func (i *Incarnation) RequireWhole(file txfile.Position, now time.Time) {
	i.WantedWhole = file
	i.WantedSince = now
	i.Partial = file
	i.NeedsFile = true
}

// MarkIncomplete records that a transaction was rejected without some of its values. If the database that wrote it
// still exists, it is asked to send all its files again.
func (i *Incarnation) MarkIncomplete() { i.Incomplete = true }

// MarkCaughtUp records that the node has no further files, as of the cycle base. Any files that a refresh awaited are
// from before the node's own restore.
func (i *Incarnation) MarkCaughtUp(base txfile.Cycle) {
	i.Base = max(i.Base, base)
	i.forgetRecalled()
	if i.AwaitedFile > i.Up.Number {
		i.AwaitedFile = i.Up.Number
		i.NeedsFile = true
	}
}

// RecordNeeds records the node's schema, the keys that it wants and those that it has in hand, as of its last
// acknowledged cycle. keys may be nil.
func (i *Incarnation) RecordNeeds(schema uint32, wants []protocol.KeyRequest, keys *int64) {
	i.Schema = schema
	i.Wants = wants
	if len(wants) > 0 {
		i.NeedsFile = true
	}
	if keys != nil {
		i.KeysInHand = keys
	}
}

// RecordRelease records the node's release, for the next file to repeat.
func (i *Incarnation) RecordRelease(release string) {
	if release != i.Release {
		i.NeedsFile = true
	}
	i.Release, i.Next.Release = release, release
}

// RecordFormat records the version of the node's files, and reports whether that has changed.
func (i *Incarnation) RecordFormat(version int) bool {
	if version == i.Format {
		return false
	}
	i.Format = version
	i.NeedsFile = true
	return true
}

// RecordEarlyFile records that the header of a file has been read, although the file came before its turn.
func (i *Incarnation) RecordEarlyFile(file txfile.Position) { i.Early = file }

// RecordStranded records that a file's turn will not come, nor that of any file that follows it.
func (i *Incarnation) RecordStranded(file txfile.Position) {
	if file.Number > i.Up.Number {
		i.Stranded = file
	}
}

// RecordTakenOut records which of the node's pending transactions are not in its tables.
func (i *Incarnation) RecordTakenOut(txs []txfile.TxNumber) {
	i.TakenOut = slices.Sorted(slices.Values(txs))
}

// BeginCall records that the node's next transactions belong to one of the hub's requests. hasResult says that a
// copy of the node has run that request already.
func (i *Incarnation) BeginCall(hasResult bool) { i.Rerun = hasResult }

// EndCall records that the node has finished the request.
func (i *Incarnation) EndCall() { i.Rerun = false }
