package node

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/satchel/satchel/internal/model/delta"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

const (
	// fullFile is the size from which a file takes no further transaction.
	fullFile = 16 << 20
	// smallWork is the most bytes of changes that are packed while the write lock is held.
	smallWork = 256 << 10
)

// PreComms packs the node's new transactions into files, and returns how many of those were the
// application's. Each commit may fail a deferred transaction of the application's, so PreComms
// makes no commit if there is no work, and one if there is little.
func (n *Node) PreComms(ctx context.Context) (packed int, err error) {
	if err := n.chooseJournal(); err != nil {
		return 0, err
	}
	if err := n.load(); err != nil {
		return 0, err
	}
	staged, err := n.db.StageCut(ctx, n.schema, n.state.cycle())
	if err != nil {
		return 0, err
	}
	update := n.updateIfNeeded
	if staged {
		update = n.update // a second try would have to cut the whole log under the lock
	}
	var last txfile.TxNumber
	err = update(ctx, "node cut", func() (err error) {
		packed, last, err = n.cutAndPackSmallWork(ctx)
		return err
	})
	if errors.Is(err, ErrSchema) {
		// These transactions were cut while the tables still fitted.
		packed, packErr := n.packThrough(ctx, math.MaxUint64)
		return packed, errors.Join(err, packErr)
	}
	if err != nil {
		return 0, err
	}
	if staged {
		if err := n.db.TrimLog(ctx); err != nil {
			return packed, err
		}
	}
	if err := n.db.TrimMarks(); err != nil {
		n.warn(err)
	}
	rest, err := n.packThrough(ctx, last)
	return packed + rest, err
}

// cutAndPackSmallWork cuts the log, and packs the new transactions at once if they are small. Otherwise
// they may be packed later, but only up to last: what another connection cuts meanwhile may yet be
// joined to unlogged writes.
func (n *Node) cutAndPackSmallWork(ctx context.Context) (packed int, last txfile.TxNumber, err error) {
	if err := n.cutAndRepairCapture(); err != nil {
		return 0, 0, err
	}
	if err := n.leases.measureUsage(); err != nil {
		return 0, 0, err
	}
	last, err = n.db.LastTx()
	if err != nil {
		return 0, 0, err
	}
	small, err := n.db.TxsFit(n.state.Packed, smallWork)
	if err != nil {
		return 0, 0, err
	}
	if !small {
		return 0, last, nil
	}
	packed, err = n.packThrough(ctx, last)
	return packed, last, err
}

// chooseJournal lets the application read during a sync. Before the first sync of a node that was made
// elsewhere, it also adapts the database to its new disk; after that, the choice is the user's.
func (n *Node) chooseJournal() error {
	madeHere := n.state.JoinSecret != nil
	if madeHere || !n.LastSync().IsZero() {
		return n.db.AllowReaders()
	}
	return n.db.AdaptToDisk(n.path, n.warn)
}

// packThrough packs the transactions up to a number that are in no file yet.
func (n *Node) packThrough(ctx context.Context, last txfile.TxNumber) (int, error) {
	if last <= n.state.Packed {
		return 0, nil
	}
	txs, err := n.db.Txs(n.state.Packed)
	if err != nil {
		return 0, err
	}
	return n.packAll(ctx, slices.DeleteFunc(txs, func(tx store.Tx) bool { return tx.Number > last }))
}

// packAll makes files of the transactions, and returns how many of those were the application's.
func (n *Node) packAll(ctx context.Context, txs []store.Tx) (packed int, err error) {
	oversized := map[txfile.TxNumber]bool{}
	for len(txs) > 0 {
		count, err := n.packFile(ctx, txs, oversized)
		if errors.Is(err, txfile.ErrTooLarge) && count < len(txs) && !oversized[txs[count].Number] {
			oversized[txs[count].Number] = true
			continue
		}
		if err != nil {
			return packed, err
		}
		for _, tx := range txs[:count] {
			if tx.State != store.TxReport {
				packed++
			}
		}
		txs = txs[count:]
	}
	return packed, nil
}

// packFile makes one file of the first transactions, and returns how many it took. With an error, the
// count shows at which transaction it failed. It needs no write lock to read, since a
// transaction that is cut never changes.
func (n *Node) packFile(ctx context.Context, txs []store.Tx, oversized map[txfile.TxNumber]bool) (int, error) {
	header, summary, err := n.header(false)
	if err != nil {
		return 0, err
	}
	header.Position = positionAfter(header.Previous)
	header.Txs = n.state.Packed
	var file spool.Spool
	defer file.Close()
	sealer, err := txfile.Seal(&file, n.state.key(), header)
	if err != nil {
		return 0, err
	}
	encoder := txfile.NewTightEncoder(sealer)
	var expandedSize int64
	write := func(c txfile.Change) error {
		expandedSize += delta.ExpandedSize(c)
		return encoder.Write(c)
	}
	count := 0
	for ; count < len(txs) && file.Size() < fullFile; count++ {
		if err := ctx.Err(); err != nil {
			return count, err
		}
		err := n.packTx(write, txs[count], oversized[txs[count].Number])
		// A transaction that has lost changes goes empty. Comparing the rows finds what it did.
		if err != nil && !errors.Is(err, store.ErrLogDamaged) {
			return count, err
		}
	}
	if err := encoder.Flush(); err != nil {
		return count, err
	}
	if err := sealer.Close(); err != nil {
		return count, err
	}
	if expandedSize > 0 && expandedSize <= delta.MaxExpanded {
		n.thin.add(header, txs[:count], oversized)
	}
	err = n.storeFile(ctx, header.Position, &file, func() {
		n.state.LastFile = header.Position
		n.state.LastHeader = summary
		n.state.Packed = txs[count-1].Number
		n.state.Restored = false
	})
	return count, err
}

func (n *Node) packTx(write func(txfile.Change) error, tx store.Tx, oversized bool) error {
	tx.Label = tx.Label[:min(len(tx.Label), protocol.MaxLabel)]
	if err := write(txfile.Change{Op: txfile.Begin, Tx: &tx.Tx}); err != nil {
		return err
	}
	if oversized {
		return n.packOversized(tx, write)
	}
	return n.db.Changes(tx, false, write)
}

// header returns the header that a file or a note of the node's has now, without its position.
// Two headers with the same summary tell the hub the same.
func (n *Node) header(forNote bool) (header txfile.Header, summary string, err error) {
	s := n.state
	up, err := n.leases.requests()
	if err != nil {
		return txfile.Header{}, "", err
	}
	if !forNote && len(up.KeyRequests) == 0 {
		up.Keys = nil
	}
	up.Release = s.unannouncedRelease()
	up.Epoch = s.Epoch
	up.Speed = n.unreportedSpeed()
	header = txfile.Header{
		Address:  s.Address,
		Previous: s.LastFile,
		Ack:      s.Cycle,
		Schema:   s.Schema,
		Control:  protocol.Encode(up),
	}
	return header, fmt.Sprint(header.Ack, up.KeyRequests, up.Release), nil
}

// positionAfter returns a new position for the file that follows another.
func positionAfter(previous txfile.Position) txfile.Position {
	return txfile.Position{Number: previous.Number + 1, ID: rand.Uint32()}
}
