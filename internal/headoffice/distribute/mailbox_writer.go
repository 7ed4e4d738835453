package distribute

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// mailboxWriter copies the hub's stored files into one mailbox, and removes those that are needed no more.
type mailboxWriter struct {
	ctx    context.Context
	ledger ledger.Ledger
	box    mailbox.Mailbox
	// verifiesContent is set for a carried folder, in which a file of the right size may yet be damaged.
	verifiesContent bool
	// present has the files and segments that are known to be in the mailbox.
	present map[string]bool
	// refusedSegments has the error of each segment that the mailbox did not take.
	refusedSegments map[string]error

	// mutex guards the fields below while files are put side by side.
	mutex sync.Mutex
	// refusedFiles has the error of each file that the mailbox did not take.
	refusedFiles map[ledger.WaitingFile]error
	// fatal is an error after which it is of no use to go on.
	fatal error
}

func newMailboxWriter(ctx context.Context, tx engine.Tx, box mailbox.Mailbox) *mailboxWriter {
	return &mailboxWriter{
		ctx:             ctx,
		ledger:          ledger.Ledger{Tx: tx},
		box:             box,
		present:         map[string]bool{},
		refusedSegments: map[string]error{},
		refusedFiles:    map[ledger.WaitingFile]error{},
	}
}

// isFatal reports whether an error concerns more than one file.
func (w *mailboxWriter) isFatal(err error) bool {
	if err == nil {
		return false
	}
	return w.ctx.Err() != nil || errors.Is(err, mailbox.ErrUnreachable) || errors.Is(err, engine.ErrTransient)
}

// recordFailure records why a file could not be put.
func (w *mailboxWriter) recordFailure(f ledger.WaitingFile, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.isFatal(err) {
		w.fatal = err
	} else {
		w.refusedFiles[f] = err
	}
}

func (w *mailboxWriter) fatalError() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.fatal
}

func (w *mailboxWriter) removeAll(names []string) error {
	removals := mailbox.NewGroup(w.ctx)
	for _, name := range names {
		removals.Go(func() error { return w.box.Remove(w.ctx, name) })
	}
	return removals.Wait()
}

// removeUnknownSegments removes the segments that the hub does not have.
func (w *mailboxWriter) removeUnknownSegments() error {
	entries, err := w.box.List(w.ctx, mailbox.SegmentFolder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if w.present[entry.Name] || !mailbox.IsSegment(entry.Name) {
			continue
		}
		size, err := w.ledger.Files().SegmentSize(entry.Name)
		if err != nil {
			return err
		}
		if size != 0 {
			continue
		}
		if err := w.box.Remove(w.ctx, entry.Name); err != nil {
			return err
		}
	}
	return nil
}

// reconcileFolder removes the old files from a node's folder, and returns the files that the folder should hold.
func (w *mailboxWriter) reconcileFolder(name string, node engine.NodeID) ([]ledger.WaitingFile, error) {
	files, err := w.ledger.Files().WaitingFor(node)
	if err != nil {
		return nil, err
	}
	// After an error that is not fatal, all the node's files are put. That may then fail for this node alone.
	entries, err := w.box.List(w.ctx, mailbox.DownFolder(name))
	if w.isFatal(err) {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Name] = entry.Size
	}
	for _, f := range files {
		if sizes[f.Name] == f.Size && !w.verifiesContent {
			w.present[f.Name] = true
		}
		delete(sizes, f.Name)
	}
	if unexpected := slices.Sorted(maps.Keys(sizes)); len(unexpected) > 0 {
		if err := w.removeObsolete(node, unexpected); err != nil {
			return nil, err
		}
	}
	return withoutPaused(files), nil
}

// removeObsolete removes those of the named files that the node needs no more.
func (w *mailboxWriter) removeObsolete(node engine.NodeID, names []string) error {
	incarnations, err := w.ledger.Incarnations().OfNodes(node)
	if err != nil {
		return err
	}
	var obsolete []string
	for _, name := range names {
		if isObsolete(name, incarnations) {
			obsolete = append(obsolete, name)
		}
	}
	if err := w.removeAll(obsolete); w.isFatal(err) { // the node ignores a file that stays
		return err
	}
	return nil
}

// isObsolete reports whether a file that the ledger does not list was for one of the incarnations, and can go.
// A file with no position is a notice. The notice to a dormant incarnation, whose key was replaced, must stay.
func isObsolete(name string, incarnations []*ledger.Incarnation) bool {
	to, position, ok := mailbox.Parse(name)
	return ok && slices.ContainsFunc(incarnations, func(i *ledger.Incarnation) bool {
		return i.ID == to.Incarnation && (position.Number > 0 || !i.Dormant)
	})
}

// outgoingFile is a file with the segments that it names.
type outgoingFile struct {
	file     ledger.WaitingFile
	segments []string
	// totalSize is the size of the file and its segments.
	totalSize int64
}

// putAll puts files, the smallest first, so that a mailbox with little room serves the
// most nodes. A file that is refused stops no other.
func (w *mailboxWriter) putAll(files []ledger.WaitingFile) error {
	outgoing, segmentSizes, err := w.orderBySize(files)
	if err != nil {
		return err
	}
	puts := mailbox.NewGroup(w.ctx)
	if err := w.startPuts(puts, outgoing, segmentSizes); err != nil {
		_ = puts.Wait() // the first error is the one to report
		return err
	}
	if err := puts.Wait(); err != nil {
		return err
	}
	return w.fatalError()
}

// orderBySize returns each file once, the smallest first, and the sizes of the files' segments.
func (w *mailboxWriter) orderBySize(files []ledger.WaitingFile) ([]outgoingFile, map[string]int64, error) {
	var distinct []ledger.WaitingFile
	seen := map[string]bool{}
	for _, f := range files {
		if !seen[f.Name] {
			distinct = append(distinct, f)
		}
		seen[f.Name] = true
	}
	segmentsOf, err := w.ledger.Files().SegmentNames(distinct)
	if err != nil {
		return nil, nil, err
	}
	var outgoing []outgoingFile
	segmentSizes := map[string]int64{}
	for _, f := range distinct {
		segments := segmentsOf[f.Name]
		totalSize := f.Size
		for _, name := range segments {
			if segmentSizes[name] == 0 {
				segmentSizes[name], err = w.ledger.Files().SegmentSize(name)
				if err != nil {
					return nil, nil, err
				}
			}
			totalSize += segmentSizes[name]
		}
		outgoing = append(outgoing, outgoingFile{file: f, segments: segments, totalSize: totalSize})
	}
	slices.SortStableFunc(outgoing, func(a, b outgoingFile) int { return cmp.Compare(a.totalSize, b.totalSize) })
	return outgoing, segmentSizes, nil
}

// startPuts starts to put each file, until a fatal error.
func (w *mailboxWriter) startPuts(puts *mailbox.Group, outgoing []outgoingFile, segmentSizes map[string]int64) error {
	for len(outgoing) > 0 {
		count, contents, err := w.readAhead(outgoing)
		if err != nil {
			return err
		}
		for _, o := range outgoing[:count] {
			w.startPut(puts, o, contents[o.file.Name], segmentSizes)
			if err := w.fatalError(); err != nil {
				return err
			}
		}
		outgoing = outgoing[count:]
	}
	return nil
}

// readAheadBytes is about how many bytes of files are read from the ledger at once.
const readAheadBytes = 256 << 10

// readAhead reads the first count of some files, and returns the contents of those that the mailbox lacks, by name.
func (w *mailboxWriter) readAhead(outgoing []outgoingFile) (count int, contents map[string][]byte, err error) {
	var files []ledger.WaitingFile
	for size := int64(0); count < len(outgoing) && size < readAheadBytes; count++ {
		if f := outgoing[count].file; !w.present[f.Name] {
			files = append(files, f)
			size += f.Size
		}
	}
	contents, err = w.ledger.Files().Contents(files)
	return count, contents, err
}

// startPut puts a file's segments, and then starts to put the file. It records the mailbox's errors.
func (w *mailboxWriter) startPut(puts *mailbox.Group, o outgoingFile, content []byte, segmentSizes map[string]int64) {
	isMissing := func(name string) bool { return !w.present[name] }
	if slices.ContainsFunc(o.segments, isMissing) {
		_ = puts.Wait() // the smaller files get their room first
	}
	if err := w.putSegments(o.segments, segmentSizes); err != nil {
		w.recordFailure(o.file, err)
		return
	}
	if w.present[o.file.Name] {
		return
	}
	puts.Go(func() error {
		if err := w.putFile(o.file.Name, content); err != nil {
			w.recordFailure(o.file, err)
		}
		return nil
	})
}

func (w *mailboxWriter) putFile(name string, content []byte) error {
	if w.verifiesContent {
		sum, err := w.digest(name)
		if err == nil && sum == sha256.Sum256(content) {
			return nil
		}
	}
	return w.box.Put(w.ctx, name, int64(len(content)), bytes.NewReader(content))
}

// putSegments puts all of a file's segments. If one is refused, it removes the segments
// that it has added, which would only use up the room that other files need.
func (w *mailboxWriter) putSegments(names []string, sizes map[string]int64) error {
	for _, name := range names {
		if err := w.refusedSegments[name]; err != nil {
			return err
		}
	}
	var added []string
	for _, name := range names {
		if w.present[name] {
			continue
		}
		isNew, err := w.putSegment(name, sizes[name])
		if err != nil {
			w.refusedSegments[name] = err
			w.removeSegments(added)
			return err
		}
		w.present[name] = true
		if isNew {
			added = append(added, name)
		}
	}
	return nil
}

func (w *mailboxWriter) removeSegments(names []string) {
	for _, name := range names {
		delete(w.present, name)
		_ = w.box.Remove(w.ctx, name) // a segment that stays is used next time
	}
}

// putSegment puts a segment unless the mailbox has it, and reports whether the segment is new there.
func (w *mailboxWriter) putSegment(name string, size int64) (isNew bool, err error) {
	sizeThere, err := w.box.Size(w.ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if sizeThere == size && w.isIntact(name) {
		return false, nil
	}
	return true, w.box.Put(w.ctx, name, size, w.ledger.Files().Segment(name))
}

// isIntact reports whether a segment of the right size can be trusted. A segment is named for its digest.
func (w *mailboxWriter) isIntact(segment string) bool {
	if !w.verifiesContent {
		return true
	}
	sum, err := w.digest(segment)
	return err == nil && mailbox.SegmentName(txfile.Segment{SHA256: sum}) == segment
}

// digest returns the SHA-256 of a file in the mailbox.
func (w *mailboxWriter) digest(name string) (sum [sha256.Size]byte, err error) {
	content, err := w.box.Get(w.ctx, name, 0)
	if err != nil {
		return sum, err
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return sum, err
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
