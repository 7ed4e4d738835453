package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/site/store"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

const (
	// A file takes no further transaction once it is this large.
	fullFile = 16 << 20
	// A file is stored in parts, a few of which share a commit.
	partSize       = 1 << 20
	partsPerCommit = 32
)

// smallWork is the most bytes of changes that are packed while the write lock is held.
const smallWork = 256 << 10

// PreComms packs the node's new transactions into files, and returns how many
// of the application's there were. Each commit may fail a deferred transaction of
// the application's, so it makes none if there is no work, and one if there is little.
func (n *Node) PreComms(ctx context.Context) (packed int, err error) {
	if err := n.chooseJournal(); err != nil {
		return 0, err
	}
	// What another connection cuts after this look may yet be joined to unlogged writes.
	var txs []store.Tx
	packLittle := func() (err error) {
		packed = 0
		txs, err = n.db.Txs(n.state.Packed)
		if err != nil {
			return err
		}
		little, err := n.db.TxsFit(n.state.Packed, smallWork)
		if little {
			packed, err = n.packAll(ctx, txs)
			txs = nil
		}
		return err
	}
	err = n.updateIfNeeded(ctx, "node cut", func() error { return steps.Run(n.look, n.measureUsage, packLittle) })
	if errors.Is(err, ErrSchema) {
		packed, failed := n.packCut(ctx)
		return packed, errors.Join(err, failed)
	}
	if err != nil {
		return 0, err
	}
	if err := n.db.TrimMarks(); err != nil {
		n.Warn(err)
	}
	rest, err := n.packAll(ctx, txs)
	return packed + rest, err
}

// chooseJournal lets the application read during a sync. Before the first sync of a node that was made
// elsewhere, it also adapts the database to its new disk; after that, the choice is the user's.
func (n *Node) chooseJournal() error {
	madeHere := n.state.Joiner != nil
	if madeHere || !n.LastSync().IsZero() {
		return n.db.AllowReaders()
	}
	return n.db.AdaptToDisk(n.path, n.Warn)
}

// packCut packs the transactions that were cut while the tables still fitted.
func (n *Node) packCut(ctx context.Context) (int, error) {
	txs, err := n.db.Txs(n.state.Packed)
	if err != nil {
		return 0, err
	}
	return n.packAll(ctx, txs)
}

// packAll makes files of the transactions, and returns how many of those were the application's.
func (n *Node) packAll(ctx context.Context, txs []store.Tx) (packed int, err error) {
	oversized := map[uint64]bool{}
	for len(txs) > 0 && err == nil {
		var count int
		count, err = n.pack(ctx, txs, oversized)
		if errors.Is(err, txfile.ErrTooLarge) && count < len(txs) && !oversized[txs[count].Number] {
			oversized[txs[count].Number], err = true, nil
			continue
		}
		for _, tx := range txs[:count] {
			if err == nil && tx.State != store.TxReport {
				packed++
			}
		}
		txs = txs[count:]
	}
	return packed, err
}

// header returns what any file of the node says now, and the same as text.
func (n *Node) header(note bool) (txfile.Header, string, error) {
	up, err := n.wishes()
	if !note && len(up.Wants) == 0 {
		up.Keys = nil
	}
	up.Release, up.Epoch, up.Speed = n.state.unannounced(), n.state.Epoch, n.unreportedSpeed()
	h := txfile.Header{Address: n.state.Address, Previous: n.state.Last, Ack: n.state.Cycle, Schema: n.state.Schema, Control: protocol.Encode(up)}
	return h, fmt.Sprint(h.Ack, up.Wants, up.Release), err
}

// pack makes one file of the first transactions, and returns how many it took.
// It needs no write lock to read, since a transaction that is cut never changes.
func (n *Node) pack(ctx context.Context, txs []store.Tx, oversized map[uint64]bool) (count int, err error) {
	header, said, err := n.header(false)
	if err != nil {
		return 0, err
	}
	header.Position, header.Txs = txfile.Position{Number: header.Previous.Number + 1, ID: rand.Uint32()}, n.state.Packed
	var file spool.Spool
	defer file.Close()
	sealer, err := txfile.Seal(&file, n.state.key(), header)
	if err != nil {
		return 0, err
	}
	encoder := txfile.NewTightEncoder(sealer)
	for ; count < len(txs) && file.Size() < fullFile; count++ {
		tx := txs[count]
		tx.Label = tx.Label[:min(len(tx.Label), protocol.MaxLabel)]
		err = errors.Join(ctx.Err(), encoder.Write(txfile.Change{Op: txfile.Begin, Tx: &tx.Tx}))
		if err == nil && oversized[tx.Number] {
			err = n.packOversized(tx, encoder)
		} else if err == nil {
			err = n.db.Changes(tx, false, encoder.Write)
		}
		// One that has lost changes goes empty. Comparing the rows finds what it did.
		if err != nil && !errors.Is(err, store.ErrLogDamaged) {
			return count, err
		}
	}
	if err := steps.Run(encoder.Flush, sealer.Close); err != nil {
		return count, err
	}
	return count, n.store(ctx, header.Position, &file, func() {
		n.state.Last, n.state.Packed, n.state.Said, n.state.Restored = header.Position, txs[count-1].Number, said, false
	})
}

// store keeps a file in the database, in short transactions. The file exists
// from the last of them, which also runs done.
func (n *Node) store(ctx context.Context, at txfile.Position, file *spool.Spool, done func()) (err error) {
	for part := int64(0); err == nil && part*partSize < file.Size(); part += partsPerCommit {
		err = n.update(ctx, "node pack", func() error {
			if err := n.db.DropPartsFrom(at.Number, part); err != nil {
				return err
			}
			whole, err := n.storeParts(at, file, part, part+partsPerCommit)
			if whole {
				done()
			}
			return err
		})
	}
	return err
}

// storeParts stores a file's parts in [from, to), and with its last, the file itself.
func (n *Node) storeParts(at txfile.Position, file *spool.Spool, from, to int64) (whole bool, err error) {
	buffer := make([]byte, min(partSize, file.Size()))
	for part := from; part*partSize < file.Size(); part++ {
		if part == to {
			return false, nil
		}
		content := buffer[:min(partSize, file.Size()-part*partSize)]
		if _, err := io.ReadFull(file.Section(part*partSize, int64(len(content))), content); err != nil {
			return false, err
		}
		if err := n.db.AddFilePart(at.Number, part, content); err != nil {
			return false, err
		}
	}
	return true, n.db.AddFile(store.File{Position: at, Size: file.Size()}, n.Now())
}

// storedFile reads one of the node's files, a part at a time.
type storedFile struct {
	files  store.Files
	number uint64
	offset int64
	rest   []byte
}

func (f *storedFile) Read(buffer []byte) (int, error) {
	if len(f.rest) == 0 {
		part, err := f.files.FilePart(f.number, f.offset/partSize)
		if err != nil {
			return 0, err
		}
		f.rest = part[min(f.offset%partSize, int64(len(part))):]
		if len(f.rest) == 0 {
			return 0, io.EOF
		}
	}
	count := copy(buffer, f.rest)
	f.rest, f.offset = f.rest[count:], f.offset+int64(count)
	return count, nil
}
