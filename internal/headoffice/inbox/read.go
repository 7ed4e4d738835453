package inbox

import (
	"context"
	"fmt"
	"io"
	"iter"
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
	// A group of transactions is applied together, and tried again if one fails.
	groupChanges = 1024
	// inMemory is the most bytes of values that a file or a transaction keeps there.
	inMemory = 4 << 20
	// defaultMaxTransaction bounds the sizeOf one transaction's changes, for each of which the hub needs memory.
	defaultMaxTransaction = 2 << 30
)

// file is an upload in a mailbox.
type file struct {
	box mailbox.Mailbox
	mailbox.Entry
	// from and position are by its name, which is only a hint.
	from     txfile.Address
	position txfile.Position
	// last is set for a note, and for the last other file of a chain.
	last bool
	// unusable is why an earlier cycle could not use it, if one could not.
	unusable *ledger.Stall
	// stall is why this cycle leaves it, and blocks is set if the rest of its chain must wait too.
	stall  *ledger.Stall
	blocks bool
	// maxTransaction is the limit under which it is read.
	maxTransaction int64
	// damage is set if it is not whole, and taken once it has been applied.
	damage error
	taken  bool
}

// open gives a file's header and changes.
func (f *file) open(ctx context.Context, state *ledger.State, use func(txfile.Header, io.Reader) error) error {
	content, err := f.box.Get(ctx, f.Name, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	return unseal(content, state, use)
}

func unseal(content io.Reader, state *ledger.State, use func(txfile.Header, io.Reader) error) error {
	header, body, err := txfile.Open(content, func(a txfile.Address) (txfile.Key, error) {
		if a.Hub != state.Hub || a.Direction != txfile.Up || mailbox.CheckNodeName(a.Node) != nil {
			return txfile.Key{}, txfile.ErrForeign
		}
		return state.Key(a.Node, a.Incarnation), nil
	})
	if err != nil {
		return err
	}
	return use(header, body)
}

// readHeader returns an upload without its Groups. After an error, the upload has its
// header if that is authentic.
func (f *file) readHeader(ctx context.Context, state *ledger.State) (*apply.Upload, error) {
	u := &apply.Upload{Size: f.Size}
	err := f.open(ctx, state, func(header txfile.Header, _ io.Reader) error {
		u.Header = header
		return protocol.Decode(header.Control, &u.Up)
	})
	return u, err
}

// sameAs fails unless the file still has the header that it had.
func (f *file) sameAs(was, is txfile.Header) error {
	if is.Address != was.Address || is.Position != was.Position {
		return fmt.Errorf("%s was replaced while it was read: %w", f.Name, os.ErrNotExist)
	}
	return nil
}

// read is readHeader with Groups. It checks the whole file, so that nothing from a damaged one is applied. A small
// one stays in memory, and a large one is decoded again from a copy, so that no lock is held while a mailbox is slow.
func (f *file) read(ctx context.Context, state *ledger.State) (*apply.Upload, error) {
	u := &apply.Upload{Size: f.Size}
	content, err := f.box.Get(ctx, f.Name, 0)
	if err != nil {
		return u, err
	}
	defer content.Close()
	copied := &spool.Spool{}
	var blocks [][]txfile.Change
	var whole bool
	err = unseal(io.TeeReader(content, copied), state, func(header txfile.Header, body io.Reader) (err error) {
		u.Header = header
		if err := protocol.Decode(header.Control, &u.Up); err != nil {
			return err
		}
		blocks, whole, err = check(body, f.maxTransaction)
		return err
	})
	if err != nil || whole {
		copied.Close()
	}
	switch {
	case err != nil:
	case whole:
		u.Groups = groups(func(yield func([]txfile.Change, error) bool) {
			for _, block := range blocks {
				if !yield(block, nil) {
					return
				}
			}
		})
	default:
		// An upload that was read ahead may be dropped unused, and so has no end at which to close its copy.
		runtime.AddCleanup(u, (*spool.Spool).Close, copied)
		u.Groups = groups(func(yield func([]txfile.Change, error) bool) {
			defer runtime.KeepAlive(u)
			err := unseal(copied.Section(0, copied.Size()), state, func(_ txfile.Header, body io.Reader) error {
				txfile.Read(body)(yield)
				return nil
			})
			if err != nil {
				yield(nil, err)
			}
		})
	}
	return u, err
}

// check reads an upload's changes to their end. It returns them, and whole, unless they are too many for memory.
func check(body io.Reader, maxTransaction int64) (blocks [][]txfile.Change, whole bool, err error) {
	var size, ofTransaction int64
	for block, err := range txfile.Read(body) {
		if err != nil {
			return nil, false, err
		}
		if size == 0 && len(block) > 0 && block[0].Op != txfile.Begin {
			return nil, false, fmt.Errorf("%w: it has changes outside any transaction", txfile.ErrDamaged)
		}
		for i := range block {
			if err := protocol.CheckUnderstood(&block[i]); err != nil {
				return nil, false, err
			}
			if block[i].Op == txfile.Begin {
				ofTransaction = 0
			}
			added := int64(sizeOf(block[i]))
			size += added
			ofTransaction += added
			if ofTransaction > maxTransaction {
				const format = "%w: a transaction has more than %d MiB, which $SATCHEL_MAX_TRANSACTION_MIB can raise"
				return nil, false, fmt.Errorf(format, protocol.ErrOverLimit, maxTransaction>>20)
			}
		}
		blocks = append(blocks, block)
		if size > inMemory {
			blocks = nil
		}
	}
	return blocks, size <= inMemory, nil
}

func sizeOf(c txfile.Change) int {
	size := 128 + 2*len(c.Columns) + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
	if c.Tx != nil {
		size += len(c.Tx.Label)
	}
	return size
}

// groups cuts changes into transactions. A group is valid until the next is asked for.
func groups(blocks ledger.Changes) iter.Seq2[[]*apply.Transaction, error] {
	return func(yield func([]*apply.Transaction, error) bool) {
		g := &grouper{}
		defer g.reset()
		for block, err := range blocks {
			for i := 0; err == nil && i < len(block); i++ {
				if block[i].Op == txfile.Begin && (g.changes >= groupChanges || g.size > inMemory) {
					if !yield(g.group, nil) {
						return
					}
					g.reset()
				}
				err = g.add(block[i])
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		yield(g.group, nil)
	}
}

// grouper collects a group. Its last transaction spills to disk if it is large.
type grouper struct {
	group         []*apply.Transaction
	memory        []txfile.Change
	changes, size int
	spill         *spool.Changes
}

func (g *grouper) add(c txfile.Change) error {
	g.changes++
	if c.Op == txfile.Begin {
		g.size += len(c.Tx.Label)
		g.group, g.memory = append(g.group, &apply.Transaction{Tx: *c.Tx}), g.memory[len(g.memory):]
		return nil
	}
	if len(g.group) == 0 {
		return txfile.ErrDamaged
	}
	tx := g.group[len(g.group)-1]
	tx.Count++
	if g.spill != nil {
		return g.spill.Write(c)
	}
	if len(g.memory) == cap(g.memory) {
		g.memory = append(make([]txfile.Change, 0, 2*len(g.memory)+128), g.memory...)
	}
	g.memory = append(g.memory, c)
	tx.Memory = g.memory
	g.size += sizeOf(c)
	if g.size <= 2*inMemory {
		return nil
	}
	g.spill = spool.NewChanges()
	for _, c := range g.memory {
		if err := g.spill.Write(c); err != nil {
			return err
		}
	}
	tx.Memory, tx.Stream, g.memory = nil, g.spill.Read, nil
	return nil
}

func (g *grouper) reset() {
	if g.spill != nil {
		g.spill.Close()
	}
	*g = grouper{}
}
