package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/txfile"
)

// heldBytes is the most that an exchange keeps in memory until the line is free,
// and so the most that a process which is killed must fetch again.
const heldBytes = 64 << 10

// arrivals is what a node has received, before and during one exchange.
type arrivals struct {
	ctx       context.Context
	node      *Node
	downloads []*download
	// segments has those that the downloads name.
	segments map[string]txfile.Segment
	// sizes has the files of the inbox, unfinished and held ones too, by base name.
	sizes map[string]int64
	held  []heldFile
	room  int64
}

type heldFile struct {
	name    string
	content []byte
}

func (n *Node) newArrivals(ctx context.Context) (*arrivals, error) {
	downloads, err := n.downloads()
	if err != nil && !errors.Is(err, txfile.ErrNewer) {
		return nil, err
	}
	a := &arrivals{ctx: ctx, node: n, segments: map[string]txfile.Segment{}, sizes: map[string]int64{}, room: heldBytes}
	for _, d := range downloads {
		a.add(d)
	}
	entries, err := os.ReadDir(n.inbox())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			a.sizes[entry.Name()] = info.Size()
		}
	}
	return a, nil
}

func (a *arrivals) add(d *download) {
	a.downloads = append(a.downloads, d)
	for _, segment := range d.Segments {
		a.segments[mailbox.SegmentName(segment)] = segment
	}
}

func (a *arrivals) has(name string) bool {
	_, has := a.sizes[path.Base(name)]
	return has
}

func (a *arrivals) complete(d *download) bool {
	return !slices.ContainsFunc(d.Segments, func(s txfile.Segment) bool { return !a.has(mailbox.SegmentName(s)) })
}

// reach is the last cycle that a node has all of, and the last of its files that
// the hub had then.
type reach struct{ cycle, ack uint64 }

func (a *arrivals) reached() reach {
	r := reach{a.node.state.Cycle.Number, a.node.state.Acked}
	for _, d := range a.node.chain(a.downloads, a.complete) {
		// One that lacks segments may be from before a restore of the hub, and never apply.
		if !a.complete(d) {
			break
		}
		r = reach{d.Position.Number, d.Ack.Number}
	}
	return r
}

func (a *arrivals) Wants(name string) (have int64, wanted bool) {
	if _, named := a.segments[name]; a.has(name) || !named && !a.node.addressed(name) {
		return 0, false
	}
	return a.sizes[path.Base(name)+unfinished], true
}

func (a *arrivals) Segments() (names []string) {
	listed := map[string]bool{}
	for _, d := range a.downloads {
		for _, segment := range d.Segments {
			if name := mailbox.SegmentName(segment); !a.has(name) && !listed[name] {
				listed[name], names = true, append(names, name)
			}
		}
	}
	return names
}

func (a *arrivals) Receive(name string, size, offset int64, content io.Reader) error {
	have, wanted := a.Wants(name)
	if !wanted {
		return fmt.Errorf("the node did not ask for %q", name)
	}
	if have > 0 || size < 0 || size > a.room {
		return a.receiveToDisk(name, size, offset, content)
	}
	whole := make([]byte, size)
	if count, err := io.ReadFull(content, whole); err != nil {
		return errors.Join(cutShort(err), a.write(name, 0, int64(count), bytes.NewReader(whole)))
	}
	d, err := a.verify(name, bytes.NewReader(whole))
	if err == nil {
		a.held, a.room = append(a.held, heldFile{name, whole}), a.room-size
		a.accept(name, size, d)
	}
	return err
}

func (a *arrivals) receiveToDisk(name string, size, offset int64, content io.Reader) error {
	if err := a.write(name, offset, size-offset, content); err != nil {
		return err
	}
	var d *download
	part := a.node.local(name) + unfinished
	err := withFile(part, func(content io.Reader) (err error) {
		d, err = a.verify(name, content)
		return err
	})
	if errors.Is(err, txfile.ErrDamaged) {
		delete(a.sizes, path.Base(name)+unfinished)
		return errors.Join(err, os.Remove(part))
	}
	if err == nil {
		err = a.finish(name)
	}
	if err == nil {
		a.accept(name, size, d)
	}
	return err
}

// write puts bytes into the unfinished file of a name, and keeps those that came.
func (a *arrivals) write(name string, offset, length int64, content io.Reader) error {
	if err := disk.Mkdir(a.node.inbox(), a.node.path); err != nil {
		return err
	}
	at := a.node.local(name) + unfinished
	file, err := disk.Create(at, a.node.path)
	if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(at, os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	err = file.Truncate(offset)
	if err == nil {
		length, err = io.CopyN(io.NewOffsetWriter(file, offset), content, length)
		a.sizes[path.Base(name)+unfinished] = offset + length
	}
	return errors.Join(cutShort(err), file.Close())
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (a *arrivals) finish(name string) error {
	file := a.node.local(name)
	return fault.Around(a.ctx, "node receive", func() error { return os.Rename(file+unfinished, file) })
}

// verify reads a file to its end, and warns if it is damaged. It returns no download
// for a segment.
func (a *arrivals) verify(name string, content io.Reader) (d *download, err error) {
	drain := func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	if segment, ok := a.segments[name]; ok {
		err = readSegment(content, segment, drain)
	} else {
		d, err = a.node.readFile(a.node.local(name), content, drain)
	}
	switch {
	case errors.Is(err, txfile.ErrDamaged), errors.Is(err, txfile.ErrForeign):
		a.node.Warn(fmt.Errorf("%s: %w", path.Base(name), err))
		return nil, txfile.ErrDamaged
	case errors.Is(err, txfile.ErrNewer):
		return nil, nil // it waits in the inbox for an upgrade
	}
	return d, err
}

func (a *arrivals) accept(name string, size int64, d *download) {
	a.sizes[path.Base(name)] = size
	if d != nil {
		a.add(d)
	}
}

// store puts the held files into the inbox.
func (a *arrivals) store() error {
	for _, f := range a.held {
		if err := a.write(f.name, 0, int64(len(f.content)), bytes.NewReader(f.content)); err != nil {
			return fmt.Errorf("receive %s: %w", f.name, err)
		}
		if err := a.finish(f.name); err != nil {
			return err
		}
	}
	return nil
}
