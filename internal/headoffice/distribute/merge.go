package distribute

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/txfile"
)

// This file merges the last files that wait for an absent node into one, so that the node fetches each row once.
//
// Only files that have little but rows are merged. The node may have applied any of them without the hub knowing,
// so the merged file lists their positions, and says which of its changes came with which.

const (
	// A run of files is merged when it has grown by half, or by mergeEvery files. So each byte is rewritten only
	// a few times.
	mergeEvery = 32
	// maxMergeInput bounds the bytes of the files and segments that are merged at once.
	maxMergeInput = 2 << 20
	// maxReplaced is the count of replaced files from which a merged file takes no more.
	maxReplaced = 16 << 10
	// changesPerCycle is the count of changes after which a cycle starts no further merge.
	changesPerCycle = 150_000
	// emptyFileSize is about the size of a file without rows.
	emptyFileSize = 100
)

// hasOnlyRows reports whether a file with this control part can be merged. Any member that is not named here
// forbids that.
func hasOnlyRows(control protocol.Down) bool {
	rest := control
	rest.Acknowledged, rest.Epoch, rest.Merged = 0, protocol.Epoch{}, nil
	rest.BringsOldRows, rest.RisingBlocks = false, nil
	rest.URLs, rest.Expired, rest.EndedKeys = nil, 0, nil
	return len(protocol.Encode(rest)) == 0
}

// isWorthMerging reports whether a node's own copy of some net changes should replace files and segments. A shared
// segment costs the hub little, so it is given up only if that saves the node half its download.
func isWorthMerging(net, ownSize, totalSize int64) bool {
	return net <= maxInline && (net <= ownSize || 2*net <= totalSize)
}

// merger reads the changes that a distribution merges.
type merger struct {
	files ledger.FileStore
	// segments has the decoded segments, which many nodes' files name. cached is their weight.
	segments map[[32]byte][]txfile.Change
	cached   int
	// netOfSegments has the answers of netOfDeferred, by a digest of the segments.
	netOfSegments map[string][]byte
	// work counts the changes that have been merged.
	work int
}

func newMerger(l ledger.Ledger) *merger {
	return &merger{files: l.Files(), segments: map[[32]byte][]txfile.Change{}, netOfSegments: map[string][]byte{}}
}

// addSegment adds a segment's changes to net.
func (m *merger) addSegment(net *netChanges, cycle txfile.Cycle, segment txfile.Segment) error {
	changes, err := m.readSegment(segment)
	if err != nil {
		return err
	}
	m.work += len(changes)
	for _, c := range changes {
		if err := net.add(cycle, c); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) readSegment(segment txfile.Segment) ([]txfile.Change, error) {
	if changes, known := m.segments[segment.SHA256]; known {
		return changes, nil
	}
	body, err := txfile.OpenSegment(m.files.Segment(mailbox.SegmentName(segment)), segment)
	if err != nil {
		return nil, err
	}
	var changes []txfile.Change
	weight := 0
	err = txfile.Each(txfile.Read(body), func(c txfile.Change) error {
		m.work++
		changes = append(changes, c)
		weight += changeOverhead + value.Size(c.New)
		if weight > maxNetWeight {
			return errUnmergeable
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if m.cached+weight <= maxNetWeight {
		m.cached += weight
		m.segments[segment.SHA256] = changes
	}
	return changes, nil
}

// addBody adds the changes in a file's own body to net. A Begin among them gives the cycle of those that follow.
func (m *merger) addBody(net *netChanges, cycle txfile.Cycle, body io.Reader) error {
	return txfile.Each(txfile.Read(body), func(c txfile.Change) error {
		m.work++
		if c.Op == txfile.Begin {
			cycle = c.Tx.Base
			return nil
		}
		return net.add(cycle, c)
	})
}

// cannotMerge reports whether an error only means that the changes stay where they are.
func cannotMerge(err error) bool {
	return errors.Is(err, errUnmergeable) || errors.Is(err, txfile.ErrDamaged)
}

// mergedFile is a file that is being made of others.
type mergedFile struct {
	header  txfile.Header
	control protocol.Down
	net     *netChanges
	// since is the first cycle whose changes the file has.
	since txfile.Cycle
	// ownSize is the bytes of the other files, without their segments.
	ownSize int64
}

// mergeRun merges an absent incarnation's run of files, if that is due. The last of the files must be one that has
// not been delivered, since the merged file takes its name. The caller saves the incarnation.
func (d *Distribution) mergeRun(i *ledger.Incarnation) error {
	run := &i.Silence.Run
	hasGrown := 2*run.Size >= 3*run.TriedSize || run.Added >= mergeEvery
	hasSeveralFiles := run.From != 0 && run.From != i.LastSent.Cycle()
	if !i.Silence.Absent || !hasSeveralFiles || !hasGrown || d.merger.work > changesPerCycle {
		return nil
	}
	merged, err := d.readRun(i)
	if cannotMerge(err) {
		*run = ledger.Run{}
		return nil
	}
	if err != nil {
		return err
	}
	body, err := merged.net.encode()
	if err != nil {
		return err
	}
	replaced := merged.control.Replaced()
	if isWorthMerging(int64(len(body)), merged.ownSize, run.Size) {
		if err := d.replaceRun(i, merged, body); err != nil {
			return err
		}
		// The positions count for little, or they would keep a small file from being merged again.
		run.Size = int64(emptyFileSize + len(body) + len(replaced)/4)
	}
	run.TriedSize, run.Added = run.Size, 0
	if len(replaced) >= maxReplaced {
		*run = ledger.Run{}
	}
	return nil
}

// readRun reads the files of an incarnation's run.
func (d *Distribution) readRun(i *ledger.Incarnation) (*mergedFile, error) {
	if i.Silence.Run.Size > maxMergeInput {
		return nil, errUnmergeable
	}
	files, err := d.ledger.Files().From(i, i.Silence.Run.From)
	if err != nil {
		return nil, err
	}
	if len(files) < 2 || files[len(files)-1].Position != i.LastSent {
		return nil, errUnmergeable
	}
	merged := &mergedFile{net: newNetChanges(), since: files[0].Since}
	merged.control.Merged = &protocol.Merged{}
	key := d.state.Key(i.Name, i.ID)
	for _, f := range files {
		if err := merged.add(d.merger, f.Content, key); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// add takes the next file.
func (f *mergedFile) add(m *merger, content []byte, key txfile.Key) error {
	header, control, body, err := openFile(content, key)
	if err != nil {
		return err
	}
	f.addHeader(header, control)
	f.ownSize += int64(len(content))
	cycle := header.Position.Cycle()
	if err := m.addBody(f.net, cycle, body); err != nil {
		return err
	}
	for _, segment := range header.Segments {
		if err := m.addSegment(f.net, cycle, segment); err != nil {
			return err
		}
	}
	return nil
}

// addHeader has the merged file end where the next file does, and say all that the next file says.
func (f *mergedFile) addHeader(header txfile.Header, control protocol.Down) {
	merged := f.control.Merged
	if f.ownSize > 0 {
		merged.Replaces = append(merged.Replaces, f.header.Position)
		header.Previous = f.header.Previous
	}
	merged.Replaces = append(merged.Replaces, control.Replaced()...)
	f.header = header
	f.header.Segments = nil

	f.control.Acknowledged, f.control.Epoch = control.Acknowledged, control.Epoch
	f.control.BringsOldRows = f.control.BringsOldRows || control.BringsOldRows
	f.control.Expired = max(f.control.Expired, control.Expired)
	f.control.URLs = cmp.Or(control.URLs, f.control.URLs)
	if control.EndedKeys != nil {
		f.control.EndedKeys = control.EndedKeys
	}
	for n, block := range control.RisingBlocks {
		cycle := header.Position.Cycle()
		if len(control.Replaced()) > 0 {
			cycle = control.Merged.BlockCycles[n]
		}
		f.addBlock(block, cycle)
	}
}

// addBlock adds a rising block, which takes the place of its table's earlier one.
func (f *mergedFile) addBlock(block protocol.RisingBlock, cycle txfile.Cycle) {
	control := &f.control
	at := slices.IndexFunc(control.RisingBlocks, func(b protocol.RisingBlock) bool { return b.Table == block.Table })
	if at >= 0 {
		control.RisingBlocks[at], control.Merged.BlockCycles[at] = block, cycle
		return
	}
	control.RisingBlocks = append(control.RisingBlocks, block)
	control.Merged.BlockCycles = append(control.Merged.BlockCycles, cycle)
}

// replaceRun stores a merged file in the place of an incarnation's run.
func (d *Distribution) replaceRun(i *ledger.Incarnation, merged *mergedFile, body []byte) error {
	merged.header.Control = protocol.Encode(merged.control)
	file, err := d.sealWithBody(i, merged.header, body)
	if err != nil {
		return err
	}
	file.Since = merged.since
	return d.ledger.Files().Replace(i, i.Silence.Run.From, file)
}

// sealWithBody returns an incarnation's file, with a body that is encoded already.
func (d *Distribution) sealWithBody(i *ledger.Incarnation, header txfile.Header, body []byte) (ledger.File, error) {
	var content bytes.Buffer
	sealer, err := txfile.Seal(&content, d.state.Key(i.Name, i.ID), header)
	if err != nil {
		return ledger.File{}, err
	}
	if _, err := sealer.Write(body); err != nil {
		return ledger.File{}, err
	}
	if err := sealer.Close(); err != nil {
		return ledger.File{}, err
	}
	file := ledger.File{
		Name:     mailbox.Name(header.Address, header.Position),
		Position: header.Position,
		Notice:   i.LastNoticeSent,
		Content:  content.Bytes(),
	}
	for _, segment := range header.Segments {
		file.Segments = append(file.Segments, mailbox.SegmentName(segment))
	}
	return file, nil
}

// openFile opens a file of the hub's own.
func openFile(content []byte, key txfile.Key) (txfile.Header, protocol.Down, io.Reader, error) {
	var control protocol.Down
	keyFor := func(txfile.Address) (txfile.Key, error) { return key, nil }
	header, body, err := txfile.Open(bytes.NewReader(content), keyFor)
	if err != nil {
		return header, control, nil, err
	}
	err = protocol.Decode(header.Control, &control)
	return header, control, body, err
}

// splitReplaced divides the garbage. Replaced files and segments go last, since a node that calls meanwhile must
// find either them or the new file that takes their place.
func splitReplaced(garbage []string, newFiles []ledger.WaitingFile) (first, last []string) {
	merged := map[txfile.Incarnation][]ledger.WaitingFile{}
	for _, f := range newFiles {
		if f.Since < f.Cycle {
			merged[f.Incarnation] = append(merged[f.Incarnation], f)
		}
	}
	if len(merged) == 0 {
		return garbage, nil
	}
	for _, name := range garbage {
		to, at, _ := mailbox.Parse(name)
		replaces := func(f ledger.WaitingFile) bool { return f.Since <= at.Cycle() && at.Cycle() < f.Cycle }
		if mailbox.IsSegment(name) || slices.ContainsFunc(merged[to.Incarnation], replaces) {
			last = append(last, name)
		} else {
			first = append(first, name)
		}
	}
	return first, last
}
