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
	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/internal/system/spool"
	"github.com/satchel/satchel/txfile"
)

const (
	// maxBuffered bounds the bytes that all pieces together hold unencoded.
	maxBuffered = 16 << 20
	// changeOverhead is about the bytes that a change takes in memory beside its values.
	changeOverhead = 128
)

// outbox is the routing.Sink of a cycle. Rows with the same audience are encoded
// and compressed once, as a piece.
type outbox struct {
	pieces     []*piece
	byAudience map[*access.Audience]*piece
	// buffered is the bytes that the pieces' encoders have taken since the last flush.
	buffered int

	// encoded has the blocks of all pieces.
	encoded spool.Spool
	// encodedMutex guards encoded while pieces are encoded side by side.
	encodedMutex sync.Mutex
	// sealed has the segments, one after another.
	sealed spool.Spool

	// rows counts the changes that were sent.
	rows int
	// inserts counts each table's new rows.
	inserts map[txfile.TableID]int64
	// losses and edits are the cycle's history.
	losses  ledger.LossSet
	edits   map[txfile.TableID]*history.Record
	keyUses map[txfile.TableID]*keyUse
	// risingTables has the tables whose blocks rise.
	risingTables map[txfile.TableID]*plan.Table
}

func newOutbox(p *plan.Plan) *outbox {
	return &outbox{
		byAudience:   map[*access.Audience]*piece{},
		inserts:      map[txfile.TableID]int64{},
		edits:        map[txfile.TableID]*history.Record{},
		keyUses:      newKeyUses(p),
		risingTables: risingTables(p),
	}
}

func (o *outbox) close() {
	o.encoded.Close()
	o.sealed.Close()
	o.losses.Close()
	for _, edits := range o.edits {
		edits.Close()
	}
}

func (o *outbox) newPiece(audience *access.Audience) *piece {
	p := &piece{outbox: o, audience: audience}
	p.encoder = txfile.NewEncoder(p)
	o.pieces = append(o.pieces, p)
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
	return o.write(p, c)
}

// write adds a change to a piece.
func (o *outbox) write(p *piece, c txfile.Change) error {
	p.highest.note(o.risingTables, &c)
	p.hasDeletes = p.hasDeletes || c.Op == txfile.Delete
	p.needsOwnCycle = p.needsOwnCycle || !isMergeable(&c)
	o.buffered += changeOverhead + value.Size(c.New)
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
		p.hasOldRows = true
	}
}

// RecordLoss implements routing.Sink.
func (o *outbox) RecordLoss(subject access.Subject, key value.Key, nodes *access.Audience, rights access.Rights) {
	o.losses.Add(ledger.Loss{Subject: subject, Key: key, Nodes: nodes, Rights: rights})
}

// RecordGain implements routing.Sink. A gain is stored among the losses, where its subject tells it apart.
func (o *outbox) RecordGain(subject access.Subject, key value.Key, nodes *access.Audience) {
	o.RecordLoss(subject, key, nodes, 0)
}

// RecordEdit implements routing.Sink.
func (o *outbox) RecordEdit(table txfile.TableID, key value.Key, e history.Edit) {
	if o.edits[table] == nil {
		o.edits[table] = &history.Record{}
	}
	o.edits[table].Add(key, e)
	if use := o.keyUses[table]; use != nil {
		use.add(key, e)
	}
	if e.Kind == history.Inserted {
		o.inserts[table]++
	}
}

// flush has every piece encode what it has buffered, on all processors.
func (o *outbox) flush() error {
	var encoders errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), len(o.pieces))
	for worker := range workers {
		encoders.Go(func() error {
			for i := worker; i < len(o.pieces); i += workers {
				if err := o.pieces[i].encoder.Flush(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	o.buffered = 0
	return encoders.Wait()
}

// piece is a stream of changes for some recipients. It is either copied into each recipient's file,
// or sealed once as a segment that their files name.
type piece struct {
	outbox *outbox
	// audience is nil for a piece that is one recipient's own.
	audience *access.Audience
	// notFor and onlyFor, if set, narrow the audience to all but one incarnation, or to just one.
	notFor, onlyFor *author
	recipients      []*recipient
	encoder         *txfile.Encoder
	// blocks says where the piece lies in outbox.encoded, and size is the blocks' total length.
	blocks []span
	size   int64
	// hasOldRows is set if the piece has rows that earlier cycles wrote.
	hasOldRows bool
	hasDeletes bool
	// needsOwnCycle is set if the piece cannot go in one file with the pieces of other cycles.
	needsOwnCycle bool
	highest       highestKeys
	// segment is set once the piece is sealed. The segment starts at segmentOffset in outbox.sealed.
	segment       *txfile.Segment
	segmentOffset int64
}

type span struct{ offset, length int64 }

// Write takes a block from the piece's encoder.
func (p *piece) Write(block []byte) (int, error) {
	p.outbox.encodedMutex.Lock()
	defer p.outbox.encodedMutex.Unlock()
	p.blocks = append(p.blocks, span{offset: p.outbox.encoded.Size(), length: int64(len(block))})
	p.size += int64(len(block))
	return p.outbox.encoded.Write(block)
}

func (p *piece) copyTo(w io.Writer) error {
	for _, block := range p.blocks {
		if _, err := io.Copy(w, p.outbox.encoded.Section(block.offset, block.length)); err != nil {
			return err
		}
	}
	return nil
}
