package node

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// inbox is the folder beside a node's database in which received files wait for post-comms.
// Nothing depends on it: what is lost from it is fetched again.
type inbox struct{ node *Node }

// unfinished ends the name of a file that is still arriving.
const unfinished = ".part"

// download is a file from the hub, in the inbox.
type download struct {
	header  txfile.Header
	control protocol.Down
	path    string
	// follows is the cycle before this one in the chain. Of a merged file, only what came later counts.
	follows txfile.Cycle
}

// cycle returns the number of the cycle that the download brings.
func (d *download) cycle() txfile.Cycle { return d.header.Position.Cycle() }

func (in inbox) folder() string { return in.node.path + "-inbox" }

// pathOf returns where a mailbox's file waits in the inbox.
func (in inbox) pathOf(name string) string { return filepath.Join(in.folder(), path.Base(name)) }

// entries lists the folder, which need not exist.
func (in inbox) entries() ([]os.DirEntry, error) {
	entries, err := os.ReadDir(in.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// expects reports whether a name in a mailbox is that of a file which the node has yet to apply.
func (in inbox) expects(name string) bool {
	s := in.node.state
	to, at, ok := mailbox.Parse(name)
	if !ok {
		return false
	}
	toThisNode := to.Direction == txfile.Down && to.Node == s.Address.Node && to.Incarnation == s.Address.Incarnation
	return toThisNode && at.Number > s.Cycle.Number && at.Number != protocol.UpgradeCycle
}

// expectsEntry is expects for a name within the inbox.
func (in inbox) expectsEntry(name string) bool {
	return in.expects(path.Join(mailbox.DownFolder(in.node.Name()), name))
}

// listing is what an inbox holds.
type listing struct {
	// downloads are in the order of their cycles.
	downloads []*download
	// newer wraps txfile.ErrNewer if a file is left out because a newer Satchel wrote it.
	newer error
}

// list reads the headers of the files that the node has yet to apply, and drops the damaged files.
func (in inbox) list() (listing, error) {
	entries, err := in.entries()
	if err != nil {
		return listing{}, err
	}
	var listed listing
	for _, entry := range entries {
		if !in.expectsEntry(entry.Name()) {
			continue
		}
		file := in.pathOf(entry.Name())
		d, err := in.open(file, nil)
		switch {
		case errors.Is(err, txfile.ErrNewer):
			listed.newer = fmt.Errorf("%s: %w", entry.Name(), err)
		case errors.Is(err, txfile.ErrDamaged), errors.Is(err, txfile.ErrForeign):
			if err := in.drop(file, err); err != nil {
				return listing{}, err
			}
		case err != nil:
			return listing{}, err
		default:
			listed.downloads = append(listed.downloads, d)
		}
	}
	slices.SortFunc(listed.downloads, func(a, b *download) int { return cmp.Compare(a.cycle(), b.cycle()) })
	return listed, nil
}

// chain returns the downloads that follow on from the node's last cycle. Where a hub has started
// again from one of them, after a restore or a withdrawal, the chain takes the later branch,
// unless that lacks segments: the hub may no longer have those. It never leaves an epoch for an earlier one.
func (in inbox) chain(downloads []*download, isComplete func(*download) bool) (chain []*download) {
	s := in.node.state
	next := map[txfile.Position]*download{}
	for _, d := range downloads {
		epoch := cmp.Or(d.control.Epoch, s.Epoch) // the hub leaves the epoch out once the node has it
		if s.Epoch.After(epoch) {
			continue
		}
		replaces := func(rival *download) bool {
			return !rival.control.Epoch.After(epoch) && (isComplete(d) || !isComplete(rival))
		}
		starts := slices.Concat([]txfile.Position{d.header.Previous}, d.control.Skips, d.control.Replaced())
		for _, from := range starts {
			if from.Number < d.header.Position.Number && (next[from] == nil || replaces(next[from])) {
				next[from] = d
			}
		}
	}
	follows := s.cycle()
	for d := next[s.Cycle]; d != nil; d = next[d.header.Position] {
		d.follows, follows = follows, d.cycle()
		chain = append(chain, d)
	}
	return chain
}

// isComplete reports whether all the segments of a download are in the inbox.
func (in inbox) isComplete(d *download) bool {
	for _, s := range d.header.Segments {
		if _, err := os.Stat(in.pathOf(mailbox.SegmentName(s))); err != nil {
			return false
		}
	}
	return true
}

// eachSentChange gives the changes in a download's file and in its segments. If a file has been
// damaged in the inbox, it drops the file, and the error wraps errRestart.
func (in inbox) eachSentChange(d *download, each func(txfile.Change) error) error {
	isApplied := false
	eachKnown := func(c txfile.Change) error {
		if c.Op == txfile.Begin && d.control.Merged != nil {
			isApplied = c.Tx.Base <= d.follows
			return nil
		}
		if isApplied {
			return nil
		}
		switch c.Op {
		case txfile.Insert, txfile.Update, txfile.Delete, txfile.Copy:
			return each(c)
		}
		return fmt.Errorf("the hub has sent a %s: %w", c.Op, txfile.ErrNewer)
	}
	read := func(body io.Reader) error { return txfile.Each(txfile.Read(body), eachKnown) }
	if _, err := in.open(d.path, read); err != nil {
		return in.dropIfDamaged(d.path, err)
	}
	for _, segment := range d.header.Segments {
		file := in.pathOf(mailbox.SegmentName(segment))
		err := withFile(file, func(content io.Reader) error { return readSegment(content, segment, read) })
		if err != nil {
			return in.dropIfDamaged(file, err)
		}
	}
	return nil
}

func (in inbox) dropIfDamaged(file string, err error) error {
	if !errors.Is(err, txfile.ErrDamaged) {
		return err
	}
	dropErr := in.drop(file, err)
	return errors.Join(dropErr, errRestart)
}

// drop removes a file that cannot be used, and warns of it.
func (in inbox) drop(file string, why error) error {
	in.node.warn(fmt.Errorf("%s: %w", filepath.Base(file), why))
	return os.Remove(file)
}

// open is read for a file that is in the inbox.
func (in inbox) open(file string, use func(io.Reader) error) (d *download, err error) {
	err = withFile(file, func(content io.Reader) (err error) {
		d, err = in.read(file, content, use)
		return err
	})
	return d, err
}

// read checks that content belongs in that file of the inbox, and decodes its header. It gives the
// body, which has the file's own changes, to use. use may be nil.
func (in inbox) read(file string, content io.Reader, use func(io.Reader) error) (*download, error) {
	mine := in.node.state.Address
	mine.Direction = txfile.Down
	header, body, err := txfile.Open(content, func(to txfile.Address) (txfile.Key, error) {
		if to != mine {
			return txfile.Key{}, txfile.ErrForeign
		}
		return in.node.state.key(), nil
	})
	if err != nil {
		return nil, err
	}
	d := &download{header: header, path: file}
	if name := path.Base(mailbox.Name(mine, header.Position)); name != filepath.Base(file) {
		return nil, fmt.Errorf("%w: it is really %s", txfile.ErrDamaged, name)
	}
	if err := protocol.Decode(header.Control, &d.control); err != nil {
		return nil, err
	}
	if use == nil {
		return d, nil
	}
	if err := use(body); err != nil {
		return nil, err
	}
	return d, nil
}

// withFile gives use the content of a file.
func withFile(file string, use func(io.Reader) error) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

// readSegment gives use the body of a segment.
func readSegment(content io.Reader, s txfile.Segment, use func(io.Reader) error) error {
	body, err := txfile.OpenSegment(content, s)
	if err != nil {
		return err
	}
	return use(body)
}

// removeUnneeded removes the files that no download still to be applied needs, and then the folder if it is empty.
func (in inbox) removeUnneeded(downloads []*download) error {
	needed := in.neededSegments(downloads)
	entries, err := os.ReadDir(in.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	failures := []error{err}
	kept := 0
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), unfinished)
		if needed[name] || in.expectsEntry(name) {
			kept++
		} else {
			failures = append(failures, os.Remove(in.pathOf(entry.Name())))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if kept > 0 {
		return nil
	}
	return os.Remove(in.folder())
}

// neededSegments returns the base names of the segments of the downloads that are still to be applied.
func (in inbox) neededSegments(downloads []*download) map[string]bool {
	s := in.node.state
	needed := map[string]bool{}
	for _, d := range downloads {
		if d.header.Incarnation != s.Address.Incarnation || d.cycle() <= s.cycle() {
			continue
		}
		for _, segment := range d.header.Segments {
			needed[path.Base(mailbox.SegmentName(segment))] = true
		}
	}
	return needed
}
