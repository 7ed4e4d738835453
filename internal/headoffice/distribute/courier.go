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
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// courier puts the hub's files into one mailbox.
type courier struct {
	ctx    context.Context
	ledger ledger.Ledger
	box    mailbox.Mailbox
	// carried is set for a folder that comes and goes, whose files may be damaged.
	carried bool
	// placed has the files and segments that are known to be there.
	placed map[string]bool
	// refusedSegments has why the mailbox did not take some.
	refusedSegments map[string]error

	mutex sync.Mutex
	// refused has why it did not take some files, and failure why it is of no use to go on.
	refused map[ledger.WaitingFile]error
	failure error
}

func newCourier(ctx context.Context, tx engine.Tx, box mailbox.Mailbox) *courier {
	return &courier{
		ctx: ctx, ledger: ledger.Ledger{Tx: tx}, box: box,
		placed: map[string]bool{}, refusedSegments: map[string]error{}, refused: map[ledger.WaitingFile]error{},
	}
}

// fatal reports whether an error concerns more than one file.
func (co *courier) fatal(err error) bool {
	return err != nil && (co.ctx.Err() != nil || errors.Is(err, mailbox.ErrUnreachable) || errors.Is(err, engine.ErrTransient))
}

// note records the outcome of putting a file.
func (co *courier) note(f ledger.WaitingFile, err error) {
	co.mutex.Lock()
	defer co.mutex.Unlock()
	if co.fatal(err) {
		co.failure = err
	} else if err != nil {
		co.refused[f] = err
	}
}

func (co *courier) failed() error {
	co.mutex.Lock()
	defer co.mutex.Unlock()
	return co.failure
}

// stalls returns one for each node with a file that was refused, and the first refusal.
func (co *courier) stalls() (stalls []ledger.Stall, first error) {
	byName := func(a, b ledger.WaitingFile) int { return strings.Compare(a.Name, b.Name) }
	told := map[int64]bool{}
	for _, f := range slices.SortedFunc(maps.Keys(co.refused), byName) {
		if told[f.Node] {
			continue
		}
		told[f.Node] = true
		first = cmp.Or(first, co.refused[f])
		to, _, _ := mailbox.Parse(f.Name)
		cause := fmt.Sprintf("the mailbox does not take its file of cycle %d: %v", f.Cycle, rootCause(co.refused[f]))
		stalls = append(stalls, ledger.Stall{Node: to.Node, Reason: ledger.StallUndelivered, Cause: cause})
	}
	return stalls, first
}

// rootCause leaves out what differs from one try to the next, such as a temporary name.
func rootCause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

func (co *courier) removeAll(names []string) error {
	errands := mailbox.NewErrands(co.ctx)
	for _, name := range names {
		errands.Go(func() error { return co.box.Remove(co.ctx, name) })
	}
	return errands.Wait()
}

// restock removes the old files from a node's folder, and returns those that it should hold.
func (co *courier) restock(name string, node int64) ([]ledger.WaitingFile, error) {
	files, err := co.ledger.Files().WaitingFor(node)
	if err != nil {
		return nil, err
	}
	entries, err := co.box.List(co.ctx, mailbox.DownFolder(name))
	if co.fatal(err) { // after any other error all its files are put, which may fail for it alone
		return nil, err
	}
	there := map[string]int64{}
	for _, entry := range entries {
		there[entry.Name] = entry.Size
	}
	for _, f := range files {
		if there[f.Name] == f.Size && !co.carried {
			co.placed[f.Name] = true
		}
		delete(there, f.Name)
	}
	files = slices.DeleteFunc(files, func(f ledger.WaitingFile) bool { return f.Paused })
	if len(there) == 0 {
		return files, nil
	}
	incarnations, err := co.ledger.Incarnations().OfNodes(node)
	if err != nil {
		return nil, err
	}
	var strays []string
	for _, name := range slices.Sorted(maps.Keys(there)) {
		to, at, ok := mailbox.Parse(name)
		// A file with no position is a notice. That of a key which was replaced must stay.
		outdated := func(i *ledger.Incarnation) bool { return i.ID == to.Incarnation && (at.Number > 0 || !i.Dormant) }
		if ok && slices.ContainsFunc(incarnations, outdated) {
			strays = append(strays, name)
		}
	}
	if err := co.removeAll(strays); co.fatal(err) { // the node ignores one that stays
		return nil, err
	}
	return files, nil
}

// parcel is a file with the segments that it names.
type parcel struct {
	ledger.WaitingFile
	segments []string
	// weight is the size of them all.
	weight int64
}

// putAll places files, the smallest first, so that a mailbox with little room serves the
// most nodes. One that is refused stops no other.
func (co *courier) putAll(files []ledger.WaitingFile) error {
	parcels, sizes, err := co.weigh(files)
	if err != nil {
		return err
	}
	errands := mailbox.NewErrands(co.ctx)
	for i := 0; err == nil && i < len(parcels); i++ {
		err = cmp.Or(co.put(parcels[i], sizes, errands), co.failed())
	}
	return cmp.Or(err, errands.Wait(), co.failed())
}

// weigh returns each file once, the smallest first, and the sizes of their segments.
func (co *courier) weigh(files []ledger.WaitingFile) (parcels []parcel, sizes map[string]int64, err error) {
	sizes = map[string]int64{}
	seen := map[string]bool{}
	for _, f := range files {
		if seen[f.Name] {
			continue
		}
		seen[f.Name] = true
		p := parcel{WaitingFile: f, weight: f.Size}
		p.segments, err = co.ledger.Files().SegmentNames(f)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range p.segments {
			if sizes[name] == 0 {
				sizes[name], err = co.ledger.Files().SegmentSize(name)
				if err != nil {
					return nil, nil, err
				}
			}
			p.weight += sizes[name]
		}
		parcels = append(parcels, p)
	}
	slices.SortStableFunc(parcels, func(a, b parcel) int { return cmp.Compare(a.weight, b.weight) })
	return parcels, sizes, nil
}

// put places a file, after its segments. It returns only the ledger's errors.
func (co *courier) put(p parcel, sizes map[string]int64, errands *mailbox.Errands) error {
	if len(p.segments) > 0 && !co.placedAll(p.segments) {
		_ = errands.Wait() // the smaller files get their room first
	}
	if err := co.putSegments(p.segments, sizes); err != nil || co.placed[p.Name] {
		co.note(p.WaitingFile, err)
		return nil
	}
	content, err := co.ledger.Files().Content(p.WaitingFile)
	if err != nil {
		return err
	}
	errands.Go(func() error {
		if co.carried {
			if sum, err := co.digest(p.Name); err == nil && sum == sha256.Sum256(content) {
				return nil
			}
		}
		co.note(p.WaitingFile, co.box.Put(co.ctx, p.Name, int64(len(content)), bytes.NewReader(content)))
		return nil
	})
	return nil
}

func (co *courier) placedAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !co.placed[name] })
}

// putSegments places all of a file's segments. If one is refused, it takes back those
// that it has added, which would only use up the room that other files need.
func (co *courier) putSegments(names []string, sizes map[string]int64) error {
	for _, name := range names {
		if err := co.refusedSegments[name]; err != nil {
			return err
		}
	}
	var added []string
	for _, name := range names {
		if co.placed[name] {
			continue
		}
		isNew, err := co.putSegment(name, sizes[name])
		if err != nil {
			co.refusedSegments[name] = err
			for _, name := range added {
				delete(co.placed, name)
				_ = co.box.Remove(co.ctx, name) // one that stays is used next time
			}
			return err
		}
		co.placed[name] = true
		if isNew {
			added = append(added, name)
		}
	}
	return nil
}

// putSegment reports whether the segment was not there yet.
func (co *courier) putSegment(name string, size int64) (isNew bool, err error) {
	switch there, err := co.box.Size(co.ctx, name); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return false, err
	case there == size && !co.carried:
		return false, nil
	case there == size:
		if sum, err := co.digest(name); err == nil && mailbox.SegmentName(txfile.Segment{SHA256: sum}) == name {
			return false, nil
		}
	}
	return true, co.box.Put(co.ctx, name, size, co.ledger.Files().Segment(name))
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
			size, err = co.ledger.Files().SegmentSize(name)
			if err == nil && size == 0 {
				err = co.box.Remove(co.ctx, name)
			}
		}
	}
	return err
}
