package inbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/satchel/satchel/internal/apply"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/internal/protocol"
	"github.com/satchel/satchel/internal/spool"
	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/txfile"
)

const (
	// A group of transactions is applied together, and tried again if one fails.
	groupChanges = 1024
	// inMemory is the most bytes of values that a file or a transaction keeps there.
	inMemory = 4 << 20
)

// NewerError says that an upload needs a later Satchel. The file waits in its
// mailbox, and the node's later files behind it.
type NewerError struct {
	Node string
	Err  error
}

func (e *NewerError) Error() string { return e.Err.Error() }
func (e *NewerError) Unwrap() error { return e.Err }

// file is an upload in a mailbox.
type file struct {
	box mailbox.Mailbox
	mailbox.Entry
	from     txfile.Address
	position txfile.Position
}

// open gives a file's header and changes.
func (f *file) open(ctx context.Context, state *ledger.State, use func(txfile.Header, io.Reader) error) error {
	content, err := f.box.Get(ctx, f.Name, 0)
	if err != nil {
		return err
	}
	defer content.Close()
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

// read checks a whole file, so that nothing from a damaged one is applied. A
// small one stays in memory, and a large one is read again.
func (f *file) read(ctx context.Context, state *ledger.State) (*apply.Upload, error) {
	u := &apply.Upload{Size: f.Size}
	var blocks [][]txfile.Change
	size := 0
	err := f.open(ctx, state, func(header txfile.Header, body io.Reader) error {
		u.Header = header
		for block, err := range txfile.Read(body) {
			if err != nil {
				return err
			}
			if size == 0 && len(block) > 0 && block[0].Op != txfile.Begin {
				return fmt.Errorf("%w: it has changes outside any transaction", txfile.ErrDamaged)
			}
			for i := range block {
				if err := protocol.CheckUnderstood(&block[i]); err != nil {
					return err
				}
			}
			for i := 0; i < len(block) && size <= inMemory; i++ {
				size += sizeOf(block[i])
			}
			if blocks = append(blocks, block); size > inMemory {
				blocks = nil
			}
		}
		return protocol.Decode(header.Control, &u.Up)
	})
	if errors.Is(err, txfile.ErrNewer) {
		return nil, &NewerError{Node: f.from.Node, Err: err}
	}
	u.Groups = groups(func(yield func([]txfile.Change, error) bool) {
		if size <= inMemory {
			for _, block := range blocks {
				if !yield(block, nil) {
					break
				}
			}
			return
		}
		err := f.open(ctx, state, func(header txfile.Header, body io.Reader) error {
			if header.Address != u.Address || header.Position != u.Position {
				return fmt.Errorf("%s was replaced while it was read: %w", f.Name, os.ErrNotExist)
			}
			txfile.Read(body)(yield)
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	})
	return u, err
}

func sizeOf(c txfile.Change) int {
	return 128 + value.Size(c.Key) + value.Size(c.Old) + value.Size(c.New)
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
	if g.size += sizeOf(c); g.size <= 2*inMemory {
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
