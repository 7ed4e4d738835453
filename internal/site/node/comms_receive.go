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

// maxBuffered is the most bytes that an exchange keeps in memory until the line is free,
// and so the most that a process which is killed must fetch again.
const maxBuffered = 64 << 10

// arrivals is what a node has received, before and during one exchange.
type arrivals struct {
	ctx       context.Context
	node      *Node
	downloads []*download
	// segments has the segments that the downloads name, by their names in the mailbox.
	segments map[string]txfile.Segment
	// sizes has the files of the inbox, unfinished and buffered ones too, by base name.
	sizes map[string]int64
	// buffered has the files that are only in memory so far, and room is how many more bytes may be.
	buffered []bufferedFile
	room     int64
}

type bufferedFile struct {
	name    string
	content []byte
}

func newArrivals(ctx context.Context, n *Node) (*arrivals, error) {
	listed, err := n.inbox.list()
	if err != nil {
		return nil, err
	}
	a := &arrivals{
		ctx:      ctx,
		node:     n,
		segments: map[string]txfile.Segment{},
		sizes:    map[string]int64{},
		room:     maxBuffered,
	}
	for _, d := range listed.downloads {
		a.add(d)
	}
	entries, err := n.inbox.entries()
	if err != nil {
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
	for _, segment := range d.header.Segments {
		a.segments[mailbox.SegmentName(segment)] = segment
	}
}

func (a *arrivals) has(name string) bool {
	_, has := a.sizes[path.Base(name)]
	return has
}

// isComplete reports whether all the segments of a download have arrived.
func (a *arrivals) isComplete(d *download) bool {
	isMissing := func(s txfile.Segment) bool { return !a.has(mailbox.SegmentName(s)) }
	return !slices.ContainsFunc(d.header.Segments, isMissing)
}

// reach is how far a node would get by applying what has arrived.
type reach struct {
	// cycle is the last cycle that the node has all of.
	cycle txfile.Cycle
	// ack is the last of the node's files that the hub had in that cycle.
	ack uint64
}

func (a *arrivals) reached() reach {
	r := reach{cycle: a.node.state.cycle(), ack: a.node.state.Acked}
	for _, d := range a.node.inbox.chain(a.downloads, a.isComplete) {
		// A download that lacks segments may be from before a restore of the hub, and never apply.
		if !a.isComplete(d) {
			break
		}
		r = reach{cycle: d.cycle(), ack: d.header.Ack.Number}
	}
	return r
}

// wants reports whether the node needs a file of the mailbox, and how many of its bytes the node has.
func (a *arrivals) wants(name string) (have int64, wanted bool) {
	_, isSegment := a.segments[name]
	if a.has(name) || !isSegment && !a.node.inbox.expects(name) {
		return 0, false
	}
	return a.sizes[path.Base(name)+unfinished], true
}

// missingSegments returns the names of the segments that have yet to arrive, each once.
func (a *arrivals) missingSegments() (names []string) {
	listed := map[string]bool{}
	for _, d := range a.downloads {
		for _, segment := range d.header.Segments {
			if name := mailbox.SegmentName(segment); !a.has(name) && !listed[name] {
				listed[name] = true
				names = append(names, name)
			}
		}
	}
	return names
}

// receive takes the content of a file of that size, from offset on. A small file stays in memory.
func (a *arrivals) receive(name string, size, offset int64, content io.Reader) error {
	have, wanted := a.wants(name)
	if !wanted {
		return fmt.Errorf("the node did not ask for %q", name)
	}
	if have > 0 || size < 0 || size > a.room {
		return a.receiveToDisk(name, size, offset, content)
	}
	whole := make([]byte, size)
	if count, err := io.ReadFull(content, whole); err != nil {
		writeErr := a.write(name, 0, int64(count), bytes.NewReader(whole)) // the next exchange resumes from there
		return errors.Join(unexpectedIfEOF(err), writeErr)
	}
	d, err := a.verify(name, bytes.NewReader(whole))
	if err != nil {
		return err
	}
	a.buffered = append(a.buffered, bufferedFile{name, whole})
	a.room -= size
	a.accept(name, size, d)
	return nil
}

func (a *arrivals) receiveToDisk(name string, size, offset int64, content io.Reader) error {
	if err := a.write(name, offset, size-offset, content); err != nil {
		return err
	}
	var d *download
	part := a.node.inbox.pathOf(name) + unfinished
	err := withFile(part, func(content io.Reader) (err error) {
		d, err = a.verify(name, content)
		return err
	})
	if errors.Is(err, txfile.ErrDamaged) {
		delete(a.sizes, path.Base(name)+unfinished)
		return errors.Join(err, os.Remove(part))
	}
	if err != nil {
		return err
	}
	if err := a.finish(name); err != nil {
		return err
	}
	a.accept(name, size, d)
	return nil
}

// write puts bytes into the unfinished file of a name. If content ends early, the file keeps those that came.
func (a *arrivals) write(name string, offset, length int64, content io.Reader) error {
	if err := disk.Mkdir(a.node.inbox.folder(), a.node.path); err != nil {
		return err
	}
	part := a.node.inbox.pathOf(name) + unfinished
	file, err := disk.Create(part, a.node.path)
	if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(part, os.O_WRONLY, 0)
	}
	if err != nil {
		return err
	}
	if err := file.Truncate(offset); err != nil {
		return errors.Join(err, file.Close())
	}
	written, err := io.CopyN(io.NewOffsetWriter(file, offset), content, length)
	a.sizes[path.Base(name)+unfinished] = offset + written
	return errors.Join(unexpectedIfEOF(err), file.Close())
}

func unexpectedIfEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// finish gives an unfinished file its own name, now that it is whole.
func (a *arrivals) finish(name string) error {
	file := a.node.inbox.pathOf(name)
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
		d, err = a.node.inbox.read(a.node.inbox.pathOf(name), content, drain)
	}
	switch {
	case errors.Is(err, txfile.ErrDamaged), errors.Is(err, txfile.ErrForeign):
		a.node.warn(fmt.Errorf("%s: %w", path.Base(name), err))
		return nil, txfile.ErrDamaged
	case errors.Is(err, txfile.ErrNewer):
		return nil, nil // the file waits in the inbox for an upgrade
	}
	return d, err
}

// accept records that a file has arrived whole. d is nil unless the file is a download that the node can read.
func (a *arrivals) accept(name string, size int64, d *download) {
	a.sizes[path.Base(name)] = size
	if d != nil {
		a.add(d)
	}
}

// storeBuffered puts the buffered files into the inbox.
func (a *arrivals) storeBuffered() error {
	for _, f := range a.buffered {
		if err := a.write(f.name, 0, int64(len(f.content)), bytes.NewReader(f.content)); err != nil {
			return fmt.Errorf("receive %s: %w", f.name, err)
		}
		if err := a.finish(f.name); err != nil {
			return err
		}
	}
	return nil
}
