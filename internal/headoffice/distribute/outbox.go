package distribute

import (
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/headoffice/access"
	"github.com/satchel/satchel/internal/headoffice/history"
	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/headoffice/plan"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

const (
	// maxBuffered bounds the values that all pieces together hold unencoded.
	maxBuffered = 24 << 20
	// A piece is copied into its nodes' files while that costs little more than
	// naming a segment would: it is tiny, or the extra copies are small in all.
	tinyPiece   = 160
	extraCopies = 16 << 10
	// maxInline bounds a node's own file, which is held in memory.
	maxInline = 512 << 10
	// A segment is stored in parts, with a pause for other writers after some.
	partSize      = 1 << 20
	partsPerPause = 16
)

// outbox is the routing.Sink of a cycle. Rows with the same audience are encoded
// and compressed once, as a piece.
type outbox struct {
	// writing guards plain while pieces are encoded side by side.
	writing       sync.Mutex
	plain, sealed spool.Spool
	byAudience    map[*access.Audience]*piece
	pieces        []*piece
	buffered      int
	rows          int
	losses        []ledger.Loss
	edits         map[txfile.TableID]*history.Record
	// inserts counts each table's new rows.
	inserts map[txfile.TableID]int64
	// rising has the tables whose blocks are.
	rising map[txfile.TableID]*plan.Table
}

// piece is a stream of changes for some recipients.
type piece struct {
	outbox     *outbox
	audience   *access.Audience // nil for one recipient's own
	recipients []*recipient
	encoder    *txfile.Encoder
	spans      []span
	size       int64
	// brings is set if it has rows that earlier cycles wrote.
	brings bool
	top    topKeys
	// segment is set once it is sealed, at sealedAt.
	segment  *txfile.Segment
	sealedAt int64
}

type span struct{ offset, length int64 }

func newOutbox(p *plan.Plan) *outbox {
	return &outbox{
		byAudience: map[*access.Audience]*piece{}, edits: map[txfile.TableID]*history.Record{},
		inserts: map[txfile.TableID]int64{}, rising: risingTables(p),
	}
}

func (o *outbox) close() {
	o.plain.Close()
	o.sealed.Close()
}

func (o *outbox) newPiece(audience *access.Audience) *piece {
	p := &piece{outbox: o, audience: audience}
	p.encoder, o.pieces = txfile.NewEncoder(p), append(o.pieces, p)
	return p
}

// Send implements routing.Sink.
func (o *outbox) Send(to *access.Audience, c txfile.Change) error {
	p := o.byAudience[to]
	if p == nil {
		p = o.newPiece(to)
		o.byAudience[to] = p
	}
	o.rows++
	p.top.note(o.rising, &c)
	o.buffered += 128 + value.Size(c.New)
	if o.buffered > maxBuffered {
		if err := o.flush(); err != nil {
			return err
		}
	}
	return p.encoder.Write(c)
}

// MarkArrival implements routing.Sink.
func (o *outbox) MarkArrival(to *access.Audience) {
	if p := o.byAudience[to]; p != nil {
		p.brings = true
	}
}

// RecordLoss implements routing.Sink.
func (o *outbox) RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights) {
	o.losses = append(o.losses, ledger.Loss{Subject: subject, Key: key, Nodes: nodes, Rights: rights})
}

// RecordEdit implements routing.Sink.
func (o *outbox) RecordEdit(table txfile.TableID, key value.Key, e history.Edit) {
	if o.edits[table] == nil {
		o.edits[table] = &history.Record{}
	}
	o.edits[table].Add(key, e)
	if e.Kind == history.Inserted {
		o.inserts[table]++
	}
}

func (o *outbox) flush() error {
	var encoders errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), len(o.pieces))
	for worker := range workers {
		encoders.Go(func() (err error) {
			for i := worker; err == nil && i < len(o.pieces); i += workers {
				err = o.pieces[i].encoder.Flush()
			}
			return err
		})
	}
	o.buffered = 0
	return encoders.Wait()
}

// Write takes a block from the piece's encoder.
func (p *piece) Write(block []byte) (int, error) {
	p.outbox.writing.Lock()
	defer p.outbox.writing.Unlock()
	p.spans = append(p.spans, span{p.outbox.plain.Size(), int64(len(block))})
	p.size += int64(len(block))
	return p.outbox.plain.Write(block)
}

func (p *piece) copyTo(w io.Writer) error {
	for _, s := range p.spans {
		if _, err := io.Copy(w, p.outbox.plain.Section(s.offset, s.length)); err != nil {
			return err
		}
	}
	return nil
}

// sealSegments makes a segment of each piece that is not worth copying.
func (cy *cycle) sealSegments() error {
	o := cy.outbox
	for _, p := range o.pieces {
		// A recipient's own piece must come after all others, and so is never inline.
		inline := p.audience != nil && (p.size <= tinyPiece || p.size*int64(len(p.recipients)-1) <= extraCopies)
		for _, r := range p.recipients {
			inline = inline && r.inline+p.size <= maxInline
		}
		if p.size == 0 || len(p.recipients) == 0 {
			continue
		}
		for _, r := range p.recipients {
			r.pieces = append(r.pieces, p)
			if inline {
				r.inline += p.size
			}
		}
		if inline {
			continue
		}
		p.sealedAt = o.sealed.Size()
		sealer := txfile.SealSegment(&o.sealed)
		if err := p.copyTo(sealer); err != nil {
			return err
		}
		segment, err := sealer.Close()
		if err != nil {
			return err
		}
		p.segment = &segment
		cy.record.Bytes += segment.Size
	}
	return nil
}

func (cy *cycle) saveSegments() error {
	var buffer []byte
	unpaused := int64(0)
	for _, p := range cy.outbox.pieces {
		if p.segment == nil {
			continue
		}
		for part := 0; int64(part)*partSize < p.segment.Size; part++ {
			offset := int64(part) * partSize
			length := min(partSize, p.segment.Size-offset)
			buffer = append(buffer[:0], make([]byte, length)...)
			if _, err := io.ReadFull(cy.outbox.sealed.Section(p.sealedAt+offset, length), buffer); err != nil {
				return err
			}
			if err := cy.ledger.Files().SaveSegmentPart(mailbox.SegmentName(*p.segment), part, buffer); err != nil {
				return err
			}
			unpaused += length
			if unpaused >= partsPerPause*partSize {
				if err := cy.ledger.Tx.Pause(); err != nil {
					return err
				}
				unpaused = 0
			}
		}
	}
	return nil
}
