package inbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/satchel/satchel/internal/headoffice/apply"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

const (
	// maxInMemory is the most bytes of changes that a file or a transaction keeps in memory.
	maxInMemory = 4 << 20
	// defaultMaxTransaction bounds the bytes of one transaction's changes, for each of which the hub needs memory.
	defaultMaxTransaction = 2 << 30
	// changeOverhead is about the bytes that a change takes in memory beside its values.
	changeOverhead = 128
)

// sizeOf estimates the bytes that a change takes in memory.
func sizeOf(c txfile.Change) int {
	size := changeOverhead + 2*len(c.Columns) + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
	if c.Tx != nil {
		size += c.Tx.Size()
	}
	return size
}

// unseal authenticates an upload to this hub, and returns its header and its decrypted body.
func unseal(content io.Reader, state *ledger.State) (txfile.Header, io.Reader, error) {
	return txfile.Open(content, func(a txfile.Address) (txfile.Key, error) {
		if a.Hub != state.Hub || a.Direction != txfile.Up || mailbox.CheckNodeName(a.Node) != nil {
			return txfile.Key{}, txfile.ErrForeign
		}
		return state.Key(a.Node, a.Incarnation), nil
	})
}

// openUpload fills in an upload's header and control part, and returns the body.
func openUpload(u *apply.Upload, content io.Reader, state *ledger.State) (io.Reader, error) {
	header, body, err := unseal(content, state)
	if err != nil {
		return nil, err
	}
	u.Header = header
	if err := protocol.Decode(header.Control, &u.Up); err != nil {
		return nil, err
	}
	return body, nil
}

// readHeader returns an upload without its Groups. After an error, the upload has its
// header if the header is authentic.
func (f *file) readHeader(ctx context.Context, state *ledger.State) (*apply.Upload, error) {
	u := &apply.Upload{Size: f.entry.Size}
	content, err := f.box.Get(ctx, f.entry.Name, 0)
	if err != nil {
		return u, err
	}
	defer content.Close()
	_, err = openUpload(u, content, state)
	return u, err
}

// read is readHeader with Groups. It checks the whole file, so that nothing from a damaged file is applied.
// A small file stays in memory. A large file is decoded again from a local copy, so that no lock is held
// while a mailbox is slow.
func (f *file) read(ctx context.Context, state *ledger.State) (*apply.Upload, error) {
	u := &apply.Upload{Size: f.entry.Size}
	content, err := f.box.Get(ctx, f.entry.Name, 0)
	if err != nil {
		return u, err
	}
	defer content.Close()
	local := &spool.Spool{}
	body, err := openUpload(u, io.TeeReader(content, local), state)
	if err != nil {
		local.Close()
		return u, err
	}
	blocks, fitsMemory, err := checkBody(body, f.maxTransaction)
	if err != nil {
		local.Close()
		return u, err
	}
	if fitsMemory {
		local.Close()
		u.Groups = groupTransactions(changesInMemory(blocks))
		return u, nil
	}
	u.Groups = groupTransactions(changesInCopy(u, local, state))
	return u, nil
}

// readAgain is read for a file whose header was read before. It fails if another file has taken the name since.
func (f *file) readAgain(ctx context.Context, state *ledger.State, before txfile.Header) (*apply.Upload, error) {
	u, err := f.read(ctx, state)
	if err != nil {
		return nil, err
	}
	if u.Address != before.Address || u.Position != before.Position {
		return nil, fmt.Errorf("%s was replaced while it was read: %w", f.entry.Name, os.ErrNotExist)
	}
	return u, nil
}

func changesInMemory(blocks [][]txfile.Change) ledger.Changes {
	return func(yield func([]txfile.Change, error) bool) {
		for _, block := range blocks {
			if !yield(block, nil) {
				return
			}
		}
	}
}

// changesInCopy decodes an upload's changes from its local copy. The copy is closed when the upload is collected
// as garbage: an upload that was read ahead may be dropped unused, and so has no other end.
func changesInCopy(u *apply.Upload, local *spool.Spool, state *ledger.State) ledger.Changes {
	runtime.AddCleanup(u, (*spool.Spool).Close, local)
	return func(yield func([]txfile.Change, error) bool) {
		defer runtime.KeepAlive(u)
		_, body, err := unseal(local.Section(0, local.Size()), state)
		if err != nil {
			yield(nil, err)
			return
		}
		txfile.Read(body)(yield)
	}
}

// checkBody reads an upload's changes to their end. It returns them only if they fit in memory.
func checkBody(body io.Reader, maxTransaction int64) (blocks [][]txfile.Change, fitsMemory bool, err error) {
	checker := bodyChecker{maxTransaction: maxTransaction}
	for block, err := range txfile.Read(body) {
		if err != nil {
			return nil, false, err
		}
		if err := checker.check(block); err != nil {
			return nil, false, err
		}
		blocks = append(blocks, block)
		if checker.size > maxInMemory {
			blocks = nil
		}
	}
	return blocks, checker.size <= maxInMemory, nil
}

// bodyChecker checks an upload's changes block by block, and adds up their sizes.
type bodyChecker struct {
	maxTransaction int64
	// size is the size of all changes so far, and transactionSize that of the last transaction.
	size, transactionSize int64
}

func (c *bodyChecker) check(block []txfile.Change) error {
	if c.size == 0 && len(block) > 0 && block[0].Op != txfile.Begin {
		return fmt.Errorf("%w: it has changes outside any transaction", txfile.ErrDamaged)
	}
	for i := range block {
		if err := protocol.CheckUnderstood(&block[i]); err != nil {
			return err
		}
		if block[i].Op == txfile.Begin {
			c.transactionSize = 0
		}
		size := int64(sizeOf(block[i]))
		c.size += size
		c.transactionSize += size
		if c.transactionSize > c.maxTransaction {
			const format = "%w: a transaction has more than %d MiB, which $SATCHEL_MAX_TRANSACTION_MIB can raise"
			return fmt.Errorf(format, protocol.ErrOverLimit, c.maxTransaction>>20)
		}
	}
	return nil
}
