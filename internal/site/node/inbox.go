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

// unfinished ends the name of a file that is still arriving.
const unfinished = ".part"

// inbox is the folder in which received files wait for post-comms. Nothing
// depends on it: what is lost from it is fetched again.
func (n *Node) inbox() string { return n.path + "-inbox" }

// local returns where a mailbox's file waits in the inbox.
func (n *Node) local(name string) string { return filepath.Join(n.inbox(), path.Base(name)) }

// download is a file from the hub, in the inbox.
type download struct {
	txfile.Header
	control protocol.Down
	path    string
}

// addressed reports whether a name in a mailbox is that of a file which the node
// has yet to apply.
func (n *Node) addressed(name string) bool {
	to, at, ok := mailbox.Parse(name)
	return ok && to.Direction == txfile.Down && to.Node == n.Name() && to.Incarnation == n.state.Address.Incarnation &&
		at.Number > n.state.Cycle.Number && at.Number != protocol.UpgradeCycle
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

// open is readFile for a file in the inbox.
func (n *Node) open(file string, use func(io.Reader) error) (d *download, err error) {
	err = withFile(file, func(content io.Reader) (err error) {
		d, err = n.readFile(file, content, use)
		return err
	})
	return d, err
}

// readFile reads the header of what belongs in that file of the inbox, and gives its
// own changes to use, which may be nil.
func (n *Node) readFile(file string, content io.Reader, use func(io.Reader) error) (*download, error) {
	mine := n.state.Address
	mine.Direction = txfile.Down
	header, body, err := txfile.Open(content, func(to txfile.Address) (txfile.Key, error) {
		if to != mine {
			return txfile.Key{}, txfile.ErrForeign
		}
		return n.state.key(), nil
	})
	if err != nil {
		return nil, err
	}
	d := &download{Header: header, path: file}
	if name := path.Base(mailbox.Name(mine, header.Position)); name != filepath.Base(file) {
		return nil, fmt.Errorf("%w: it is really %s", txfile.ErrDamaged, name)
	}
	if err := protocol.Decode(header.Control, &d.control); err != nil {
		return nil, err
	}
	if use == nil {
		return d, nil
	}
	return d, use(body)
}

func readSegment(content io.Reader, s txfile.Segment, use func(io.Reader) error) error {
	body, err := txfile.OpenSegment(content, s)
	if err != nil {
		return err
	}
	return use(body)
}

// changes gives all the changes of a download, its segments' too. A file that
// has been damaged in the inbox is dropped.
func (n *Node) changes(d *download, each func(txfile.Change) error) error {
	known := func(c txfile.Change) error {
		switch c.Op {
		case txfile.Insert, txfile.Update, txfile.Delete, txfile.Copy:
			return each(c)
		}
		return fmt.Errorf("the hub has sent a %s: %w", c.Op, txfile.ErrNewer)
	}
	read := func(body io.Reader) error { return txfile.Each(txfile.Read(body), known) }
	file := d.path
	_, err := n.open(file, read)
	for i := 0; err == nil && i < len(d.Segments); i++ {
		file = n.local(mailbox.SegmentName(d.Segments[i]))
		err = withFile(file, func(content io.Reader) error { return readSegment(content, d.Segments[i], read) })
	}
	if errors.Is(err, txfile.ErrDamaged) {
		return errors.Join(n.drop(file, err), errAgain)
	}
	return err
}

// drop removes a file that cannot be used, and warns of it.
func (n *Node) drop(file string, why error) error {
	n.Warn(fmt.Errorf("%s: %w", filepath.Base(file), why))
	return os.Remove(file)
}

// downloads returns those in the inbox, by cycle. The error may only say that
// one of them is from a newer version, and then comes with the others.
func (n *Node) downloads() (found []*download, newer error) {
	entries, err := os.ReadDir(n.inbox())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !n.addressed(path.Join(mailbox.DownFolder(n.Name()), entry.Name())) {
			continue
		}
		switch d, err := n.open(n.local(entry.Name()), nil); {
		case errors.Is(err, txfile.ErrNewer):
			newer = fmt.Errorf("%s: %w", entry.Name(), err)
		case errors.Is(err, txfile.ErrDamaged), errors.Is(err, txfile.ErrForeign):
			if err := n.drop(n.local(entry.Name()), err); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, err
		default:
			found = append(found, d)
		}
	}
	slices.SortFunc(found, func(a, b *download) int { return cmp.Compare(a.Position.Number, b.Position.Number) })
	return found, newer
}

// chain returns the downloads that follow on from the node's last cycle. Where a
// hub has started again from one of them, after a restore or a withdrawal, it takes
// the later branch, unless that lacks segments: the hub may no longer have those.
// It never leaves an epoch for an earlier one.
func (n *Node) chain(downloads []*download, complete func(*download) bool) (chain []*download) {
	after := map[txfile.Position]*download{}
	for _, d := range downloads {
		if n.state.Epoch.After(n.epochOf(d)) {
			continue
		}
		for _, from := range append([]txfile.Position{d.Previous}, d.control.Skips...) {
			if from.Number >= d.Position.Number || after[from] != nil && after[from].control.Epoch.After(n.epochOf(d)) {
				continue
			}
			if after[from] == nil || complete(d) || !complete(after[from]) {
				after[from] = d
			}
		}
	}
	for d := after[n.state.Cycle]; d != nil; d = after[d.Position] {
		chain = append(chain, d)
	}
	return chain
}

// epochOf returns that of a download. The hub leaves it out once the node has it.
func (n *Node) epochOf(d *download) protocol.Epoch { return cmp.Or(d.control.Epoch, n.state.Epoch) }

func (n *Node) complete(d *download) bool { return len(n.missing(d)) == 0 }

// missing returns the segments of a download that are not in the inbox.
func (n *Node) missing(d *download) (segments []txfile.Segment) {
	for _, s := range d.Segments {
		if _, err := os.Stat(n.local(mailbox.SegmentName(s))); err != nil {
			segments = append(segments, s)
		}
	}
	return segments
}

// tidy removes from the inbox what no download still to be applied needs.
func (n *Node) tidy(downloads []*download) error {
	needed := map[string]bool{}
	for _, d := range downloads {
		if d.Incarnation == n.state.Address.Incarnation && d.Position.Number > n.state.Cycle.Number {
			for _, s := range d.Segments {
				needed[path.Base(mailbox.SegmentName(s))] = true
			}
		}
	}
	entries, err := os.ReadDir(n.inbox())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	kept := 0
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), unfinished); needed[name] || n.addressed(path.Join(mailbox.DownFolder(n.Name()), name)) {
			kept++
		} else {
			err = errors.Join(err, os.Remove(n.local(entry.Name())))
		}
	}
	if err != nil || kept > 0 {
		return err
	}
	return os.Remove(n.inbox())
}
