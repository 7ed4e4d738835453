package distribute

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/engine"
	"github.com/satchel/satchel/internal/ledger"
	"github.com/satchel/satchel/internal/mailbox"
	"github.com/satchel/satchel/internal/steps"
	"github.com/satchel/satchel/txfile"
)

// sweepEvery is how often the mailbox is searched for segments that a restored
// hub no longer knows.
const sweepEvery = 24 * time.Hour

// courier puts the hub's files into one mailbox.
type courier struct {
	ctx    context.Context
	ledger ledger.Ledger
	box    mailbox.Mailbox
	// carried is set for a folder that comes and goes, whose files may be damaged.
	carried bool
	// placed has the files and segments that are known to be there.
	placed  map[string]bool
	errands *mailbox.Errands
}

// Deliver puts the new files into the mailbox, and again those that a node which
// has called is still without. It removes those that are needed no more.
func Deliver(ctx context.Context, c Config, box mailbox.Mailbox) error {
	tx, err := c.DB.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	co := &courier{ctx: ctx, ledger: ledger.Ledger{Tx: tx}, box: box, placed: map[string]bool{}, errands: mailbox.NewErrands(ctx)}
	files, err := co.ledger.Undelivered()
	files = slices.DeleteFunc(files, func(f ledger.Waiting) bool { return f.Paused })
	for i := 0; err == nil && i < len(files); i++ {
		err = co.put(files[i])
	}
	var due []*ledger.Incarnation
	if err = cmp.Or(err, co.errands.Wait()); err == nil {
		due, err = co.ledger.DueIncarnations()
	}
	due = slices.DeleteFunc(due, func(i *ledger.Incarnation) bool { return !i.Lacking })
	for i := 0; err == nil && i < len(due); i++ {
		err = co.restock(due[i].Name, due[i].Node)
	}
	if err = cmp.Or(err, co.errands.Wait()); err != nil {
		return fmt.Errorf("deliver to the mailbox: %w", err)
	}
	litter, littered, err := co.ledger.Litter()
	for _, name := range litter {
		co.errands.Go(func() error { return box.Remove(ctx, name) })
	}
	if err = cmp.Or(err, co.errands.Wait()); err != nil {
		return fmt.Errorf("tidy the mailbox: %w", err)
	}
	state, err := co.ledger.State()
	if err != nil {
		return err
	}
	sweep := c.Now().Sub(time.UnixMilli(state.Swept)).Abs() > sweepEvery
	if sweep {
		state.Swept, err = c.Now().UnixMilli(), co.sweep()
	}
	if tx.Rollback(); err != nil || len(files)+len(due) == 0 && !littered && !sweep {
		return err
	}

	// If this commit is lost, the same is only done again.
	if tx, err = c.DB.Begin(ctx, engine.Hasty); err != nil {
		return err
	}
	defer tx.Rollback()
	l := ledger.Ledger{Tx: tx}
	for _, i := range due {
		i.Lacking = false
		if err := l.SaveIncarnation(i); err != nil {
			return err
		}
	}
	return steps.Run(l.MarkDelivered, func() error { return l.ClearLitter(litter) }, func() error { return l.SaveState(state) }, tx.Commit)
}

// Carry puts all that the named nodes have not acknowledged into a carried
// folder, or with no names, all that any node has not.
func Carry(ctx context.Context, db engine.DB, box mailbox.Mailbox, names []string) error {
	tx, err := db.Begin(ctx, engine.Read)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	co := &courier{ctx: ctx, ledger: ledger.Ledger{Tx: tx}, box: box, carried: true, placed: map[string]bool{}, errands: mailbox.NewErrands(ctx)}
	nodes, err := co.ledger.Nodes()
	for _, node := range nodes {
		if err == nil && (len(names) == 0 || slices.Contains(names, node.Name)) {
			err = co.restock(node.Name, node.ID)
		}
	}
	if err = cmp.Or(err, co.errands.Wait()); err == nil {
		err = co.sweep()
	}
	if err != nil {
		return fmt.Errorf("deliver to the carried folder: %w", err)
	}
	return nil
}

// restock makes a node's folder hold its waiting files, and none of its old ones.
func (co *courier) restock(name string, node int64) error {
	files, err := co.ledger.WaitingFor(node)
	if err != nil {
		return err
	}
	entries, err := co.box.List(co.ctx, mailbox.DownFolder(name))
	if err != nil {
		return err
	}
	there := map[string]int64{}
	for _, entry := range entries {
		there[entry.Name] = entry.Size
	}
	for _, f := range files {
		if there[f.Name] == f.Size && !co.carried {
			co.placed[f.Name] = true
		}
		if delete(there, f.Name); !f.Paused {
			if err := co.put(f); err != nil {
				return err
			}
		}
	}
	if len(there) == 0 {
		return nil
	}
	incarnations, err := co.ledger.Incarnations(node)
	for stray := range there {
		to, _, ok := mailbox.Parse(stray)
		if err == nil && ok && slices.ContainsFunc(incarnations, func(i *ledger.Incarnation) bool { return i.ID == to.Incarnation }) {
			err = co.box.Remove(co.ctx, stray)
		}
	}
	return err
}

// put places a file, after its segments.
func (co *courier) put(f ledger.Waiting) error {
	content, segments, err := co.ledger.File(f)
	for i := 0; err == nil && i < len(segments); i++ {
		err = co.putSegment(segments[i])
	}
	if err != nil || co.placed[f.Name] {
		return err
	}
	co.placed[f.Name] = true
	co.errands.Go(func() error {
		if co.carried {
			if sum, err := co.digest(f.Name); err == nil && sum == sha256.Sum256(content) {
				return nil
			}
		}
		return co.box.Put(co.ctx, f.Name, int64(len(content)), bytes.NewReader(content))
	})
	return nil
}

func (co *courier) putSegment(name string) error {
	if co.placed[name] {
		return nil
	}
	co.placed[name] = true
	size, err := co.ledger.SegmentSize(name)
	if err != nil {
		return err
	}
	switch there, err := co.box.Size(co.ctx, name); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case there == size && !co.carried:
		return nil
	case there == size:
		if sum, err := co.digest(name); err == nil && mailbox.SegmentName(txfile.Segment{SHA256: sum}) == name {
			return nil
		}
	}
	return co.box.Put(co.ctx, name, size, co.ledger.Segment(name))
}

func (co *courier) digest(name string) (sum [sha256.Size]byte, err error) {
	content, err := co.box.Get(co.ctx, name, 0)
	if err != nil {
		return sum, err
	}
	defer content.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// sweep removes the segments that the hub does not have.
func (co *courier) sweep() error {
	entries, err := co.box.List(co.ctx, mailbox.SegmentFolder)
	for i := 0; err == nil && i < len(entries); i++ {
		var size int64
		if name := entries[i].Name; !co.placed[name] && mailbox.IsSegment(name) {
			if size, err = co.ledger.SegmentSize(name); err == nil && size == 0 {
				err = co.box.Remove(co.ctx, name)
			}
		}
	}
	return err
}
