package distribute

import (
	"io"
	"slices"

	"github.com/satchel/satchel/internal/headoffice/ledger"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

const (
	// A piece is copied into its nodes' files while that costs little more than naming a segment would:
	// the piece has at most tinyPiece bytes, or the extra copies have at most maxExtraCopies in all.
	tinyPiece      = 160
	maxExtraCopies = 16 << 10
	// maxInline bounds a node's own file, which is held in memory.
	maxInline = 512 << 10
	// A segment is stored in parts of partSize, with a pause for other writers after partsPerPause of them.
	partSize      = 1 << 20
	partsPerPause = 16
)

// sealSegments hands each piece to its recipients, and makes a segment of each piece that is not worth copying.
func (d *Distribution) sealSegments() error {
	for _, p := range d.outbox.pieces {
		isEmpty := p.size == 0 && p.onlyFor == nil // an author's piece also stands for the rows that are left out
		if isEmpty || len(p.recipients) == 0 {
			continue
		}
		inline := p.fitsInline()
		for _, r := range p.recipients {
			r.pieces = append(r.pieces, p)
			if inline {
				r.inlineSize += p.size
			}
		}
		if inline {
			continue
		}
		if err := p.seal(); err != nil {
			return err
		}
		d.record.Bytes += p.segment.Size
	}
	return nil
}

// fitsInline reports whether the piece should be copied into each recipient's file.
func (p *piece) fitsInline() bool {
	if p.audience == nil {
		return false // a recipient's own piece must come after all other pieces
	}
	extraCopies := p.size * int64(len(p.recipients)-1)
	if p.size > tinyPiece && extraCopies > maxExtraCopies {
		return false
	}
	return !slices.ContainsFunc(p.recipients, func(r *recipient) bool { return r.inlineSize+p.size > maxInline })
}

// seal encrypts the piece as a segment.
func (p *piece) seal() error {
	p.segmentOffset = p.outbox.sealed.Size()
	sealer := txfile.SealSegment(&p.outbox.sealed)
	if err := p.copyTo(sealer); err != nil {
		return err
	}
	segment, err := sealer.Close()
	if err != nil {
		return err
	}
	p.segment = &segment
	return nil
}

// saveSegments stores the sealed pieces in the ledger.
func (d *Distribution) saveSegments() error {
	saver := segmentSaver{ledger: d.ledger}
	for _, p := range d.outbox.pieces {
		if p.segment == nil {
			continue
		}
		content := d.outbox.sealed.Section(p.segmentOffset, p.segment.Size)
		if err := saver.save(*p.segment, content); err != nil {
			return err
		}
	}
	return nil
}

// segmentSaver stores segments part by part.
type segmentSaver struct {
	ledger ledger.Ledger
	buffer []byte
	// sincePause is the bytes that were stored since the last pause.
	sincePause int64
}

func (s *segmentSaver) save(segment txfile.Segment, content io.Reader) error {
	name := mailbox.SegmentName(segment)
	left := segment.Size
	for part := 0; left > 0; part++ {
		length := min(partSize, left)
		s.buffer = slices.Grow(s.buffer[:0], int(length))[:length]
		if _, err := io.ReadFull(content, s.buffer); err != nil {
			return err
		}
		if err := s.ledger.Files().SaveSegmentPart(name, part, s.buffer); err != nil {
			return err
		}
		left -= length
		s.sincePause += length
		if s.sincePause < partsPerPause*partSize {
			continue
		}
		if err := s.ledger.Tx.Pause(); err != nil {
			return err
		}
		s.sincePause = 0
	}
	return nil
}
