package distribute

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/satchel/satchel/internal/db/engine"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/model/protocol"
	"github.com/satchel/satchel/txfile"
)

// This file sends a node the deferred pieces of the cycles that have passed it over.

const (
	// segmentNameSize is about the bytes that it takes a file to name a segment.
	segmentNameSize = 70
	// segmentsPerFile is the count of deferred pieces after which the next cycle's go into another file.
	segmentsPerFile = 4096
)

// CatchUp stores files with all that has been deferred for the named nodes, or with no names, for any node.
// It makes no cycle, and distributes nothing new. The caller delivers the files.
func CatchUp(ctx context.Context, c Config, names []string) error {
	tx, err := c.DB.Begin(ctx, engine.ReadWrite)
	if err != nil {
		return err
	}
	l := ledger.Ledger{Tx: tx}
	d := &Distribution{
		config: c, plan: c.Plan, ledger: l, outbox: newOutbox(c.Plan), merger: newMerger(l), copier: newCopier(l),
		record: &ledger.CycleRecord{}, // it is not stored
	}
	defer d.Close()
	if err := d.findCallers(names); err != nil {
		return err
	}
	if !d.plan.Fresh {
		if err := d.raiseBlocks(); err != nil {
			return err
		}
	}
	for _, r := range d.recipients {
		if err := d.writeMissed(r); err != nil {
			return err
		}
		r.onDemand = len(names) > 0
		if err := d.finishServing(r, d.state.Cycle); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// findCallers makes recipients of the named nodes' incarnations that cycles may have passed over.
func (d *Distribution) findCallers(names []string) (err error) {
	d.state, err = d.ledger.Meta().State()
	if err != nil {
		return err
	}
	d.lastDeferred, err = d.ledger.Deferred().LastCycle()
	if err != nil || d.lastDeferred == 0 {
		return err
	}
	incarnations, err := d.incarnationsNamed(names)
	if err != nil {
		return err
	}
	for _, i := range incarnations {
		if !i.Dormant && i.SentThrough(d.lastDeferred) < d.lastDeferred {
			d.recipients = append(d.recipients, &recipient{incarnation: i})
		}
	}
	return d.findMissedPieces()
}

// incarnationsNamed returns the incarnations of the named nodes, or with no names, of all nodes.
func (d *Distribution) incarnationsNamed(names []string) ([]*ledger.Incarnation, error) {
	if len(names) == 0 {
		return d.ledger.Incarnations().All()
	}
	var nodes []engine.NodeID
	for _, name := range names {
		node, err := d.ledger.Nodes().ByName(name)
		if err != nil {
			return nil, err
		}
		if node != nil {
			nodes = append(nodes, node.ID)
		}
	}
	slices.Sort(nodes)
	return d.ledger.Incarnations().OfNodes(slices.Compact(nodes)...)
}

// writeMissed stores the files with a recipient's deferred pieces: one with their net changes, if that is worth it.
// The files come before this cycle's own, since that may change the schema or bring verdicts.
func (d *Distribution) writeMissed(r *recipient) error {
	if len(r.missed) == 0 || r.isDetached() {
		return nil
	}
	r.gotFile = true
	body, err := d.netOfDeferred(r.missed)
	if err != nil {
		return err
	}
	if body != nil {
		return d.writeDeferredFile(r.incarnation, r.missed, body)
	}
	for rest := r.missed; len(rest) > 0; {
		count := piecesForOneFile(rest)
		if err := d.writeDeferredFile(r.incarnation, rest[:count], nil); err != nil {
			return err
		}
		rest = rest[count:]
	}
	return nil
}

// piecesForOneFile returns how many of the first pieces can follow each other as they are. A cycle that deletes
// starts a file, since a node leaves some rows out of their tables until the end of a file.
func piecesForOneFile(pieces []*ledger.DeferredPiece) int {
	cycleStart := 0
	for n, p := range pieces {
		if p.Position != pieces[cycleStart].Position {
			cycleStart = n
		}
		if cycleStart > 0 && (p.HasDeletes || n >= segmentsPerFile) {
			return cycleStart
		}
	}
	return len(pieces)
}

// netOfDeferred returns the net changes of some pieces as a stream, or nil if the pieces should stay segments.
// Nodes that were served together have mostly missed the same pieces, so the answer is kept.
func (d *Distribution) netOfDeferred(pieces []*ledger.DeferredPiece) ([]byte, error) {
	hash := sha256.New()
	var size int64
	for _, p := range pieces {
		hash.Write(p.Segment.SHA256[:])
		size += p.Segment.Size
	}
	name := string(hash.Sum(nil))
	m := d.merger
	if body, known := m.netOfSegments[name]; known || size > maxMergeInput || m.work > changesPerCycle {
		return body, nil
	}
	m.netOfSegments[name] = nil
	net := newNetChanges()
	for _, p := range pieces {
		if err := m.addSegment(net, 0, p.Segment); cannotMerge(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	body, err := net.encode()
	namesSize := int64(len(pieces) * segmentNameSize)
	if err != nil || !isWorthMerging(int64(len(body)), tinyPiece+namesSize, namesSize+size) {
		return nil, err
	}
	m.netOfSegments[name] = body
	return body, nil
}

// writeDeferredFile stores a file at the position of the last of some pieces. The file has their net changes as
// its body, or if that is nil, names their segments.
func (d *Distribution) writeDeferredFile(i *ledger.Incarnation, pieces []*ledger.DeferredPiece, body []byte) error {
	header := txfile.Header{
		Address:  i.Address(d.state.Hub),
		Version:  i.Format,
		Position: pieces[len(pieces)-1].Position,
		Previous: i.LastSent,
		Ack:      i.Silence.Ack,
		Txs:      i.Silence.Txs,
		Schema:   i.SentSchema,
	}
	control := d.takeDeferredControl(i)
	for _, p := range pieces {
		control.BringsOldRows = control.BringsOldRows || p.HasOldRows
		if body == nil {
			header.Segments = append(header.Segments, p.Segment)
		}
	}
	header.Control = protocol.Encode(control)
	file, err := d.sealWithBody(i, header, body)
	if err != nil {
		return err
	}
	file.Since = pieces[0].Position.Cycle()
	d.record.Files++
	d.record.Bytes += int64(len(file.Content))
	i.LastSent = header.Position
	recordUnanswered(i, header, file, true)
	return d.ledger.Files().Save(i, file)
}

// takeDeferredControl returns the control part of a file of deferred pieces. It takes the rising blocks, which lie
// above the pieces' keys, unless the next file replaces all blocks or changes the schema.
func (d *Distribution) takeDeferredControl(i *ledger.Incarnation) protocol.Down {
	control := protocol.Down{Merged: &protocol.Merged{}, Acknowledged: i.Acked.Cycle()}
	if i.Epoch != d.state.Epoch() {
		control.Epoch = d.state.Epoch()
	}
	d.state.Bulletin.AddTo(&control, i.LastSent.Cycle())
	if d.state.LastEnded.At > i.LastSent.Cycle() {
		control.EndedKeys = d.state.SealedEnded()
	}
	if !i.Next.NewBlocks && i.SentSchema == d.plan.Node.Version {
		control.RisingBlocks, i.Next.RisingBlocks = i.Next.RisingBlocks, nil
	}
	return control
}

// recordUnanswered counts a file that an incarnation is sent.
func recordUnanswered(i *ledger.Incarnation, header txfile.Header, file ledger.File, onlyRows bool) {
	size := int64(len(file.Content))
	for _, segment := range header.Segments {
		size += segment.Size
	}
	i.Silence.RecordUnanswered(header, size, onlyRows)
}

// finishServing stores a recipient's incarnation, which now has files with all that was meant for it up to a cycle.
func (d *Distribution) finishServing(r *recipient, through txfile.Cycle) error {
	i := r.incarnation
	if !r.gotFile && i.Silence.Served == 0 {
		return nil
	}
	i.MarkServed(through, d.config.Absence.orDefaults().Files)
	if r.onDemand {
		i.MarkServedOnDemand()
	}
	if r.gotFile {
		if err := d.mergeRun(i); err != nil {
			return err
		}
	}
	return d.ledger.Incarnations().Save(i)
}
