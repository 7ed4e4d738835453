package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
)

const (
	// pieceFolder holds unfinished uploads, as NODE~FILE~SIZE~OFFSET. No node's
	// name has a tilde.
	pieceFolder = "pieces"
	sweepEvery  = time.Hour
)

// pieces is an unfinished upload. Each piece starts where another ends, so the
// chain can be followed by name. Two requests that race may leave an overlap,
// which is harmless, or a gap, from which the node sends again.
type pieces struct {
	store  *store
	node   string
	file   wire.Upload
	prefix string
}

func (s *store) piecesOf(node string, u wire.Upload) pieces {
	file := strings.TrimPrefix(path.Base(u.Name), node+".")
	return pieces{store: s, node: node, file: u, prefix: fmt.Sprintf("%s~%s~%d~", node, file, u.Size)}
}

func (p pieces) name(offset int64) string {
	return fmt.Sprintf("%s/%s%019d", pieceFolder, p.prefix, offset)
}

// splitPiece returns which upload a piece belongs to, and where it starts.
func splitPiece(name string) (upload string, offset int64) {
	end := strings.LastIndexByte(name, '~') + 1
	offset, _ = strconv.ParseInt(name[end:], 10, 64)
	return name[:end], offset
}

// size returns the size of the piece at offset; 0 if there is none.
func (p pieces) size(ctx context.Context, offset int64) (int64, error) {
	size, err := p.store.box.Size(ctx, p.name(offset))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return size, err
}

// storedBytes returns where the chain ends. from is where it was last known to end. Following the chain from
// there needs no listing, which is made only if from is 0.
func (p pieces) storedBytes(ctx context.Context, from int64) (int64, error) {
	first, err := p.size(ctx, 0)
	if err != nil {
		return 0, err
	}
	if first == 0 {
		return 0, nil
	}
	if from == 0 {
		all, err := p.store.box.ListPrefix(ctx, pieceFolder, p.prefix)
		return endOfChain(all), err
	}
	for {
		size, err := p.size(ctx, from)
		if err != nil {
			return from, err
		}
		if size == 0 {
			return from, nil
		}
		from += size
	}
}

// endOfChain returns how far pieces, in order, reach without a gap.
func endOfChain(all []mailbox.Entry) (end int64) {
	for _, piece := range all {
		if _, offset := splitPiece(piece.Name); offset <= end {
			end = max(end, offset+piece.Size)
		}
	}
	return end
}

// add stores whatever of data, which starts at offset, lies beyond the chain.
// So a request that is replayed, whole or cut, adds nothing.
func (p pieces) add(ctx context.Context, offset int64, data []byte) error {
	end, err := p.storedBytes(ctx, offset)
	if err != nil {
		return err
	}
	if end < offset || end >= offset+int64(len(data)) {
		return nil
	}
	data = data[end-offset:]
	need := load{bytes: int64(len(data))}
	used := load{bytes: pieceCost(int64(len(data)))}
	if end == 0 { // an upload starts only if there is room for all of it
		need = load{files: 1, bytes: p.file.Size}
		used.files = 1
	}
	if err := p.store.admit(ctx, p.node, need, used); err != nil {
		return err
	}
	err = p.store.box.Put(ctx, p.name(end), int64(len(data)), bytes.NewReader(data))
	return p.giveUpIfFull(ctx, err)
}

// giveUpIfFull refuses an upload that has filled the mailbox's disk, and removes its pieces, so that smaller files
// still fit. It leaves a marker for the hub's status. Any other error passes.
func (p pieces) giveUpIfFull(ctx context.Context, failure error) error {
	if !errors.Is(failure, syscall.ENOSPC) && !errors.Is(failure, syscall.EDQUOT) {
		return failure
	}
	all, err := p.store.box.ListPrefix(ctx, pieceFolder, p.prefix)
	if err != nil {
		return err
	}
	p.store.removePieces(ctx, all)
	if err := p.store.box.Put(ctx, mailbox.UnstoredName(p.node), 0, strings.NewReader("")); err != nil {
		return err
	}
	return overLimit(fmt.Sprintf("the hub's mailbox has no room for %s, of %d bytes; its operator must make some",
		p.file.Name, p.file.Size))
}

// assemble delivers the file if no piece is missing, and returns how far the pieces reach.
func (p pieces) assemble(ctx context.Context) (int64, error) {
	all, err := p.store.box.ListPrefix(ctx, pieceFolder, p.prefix)
	end := endOfChain(all)
	if err != nil {
		return end, err
	}
	if end < p.file.Size {
		return end, nil
	}
	content := &piecesReader{ctx: ctx, box: p.store.box, rest: all}
	defer content.close()
	if err := p.store.deliver(ctx, p.node, p.file, content); err != nil {
		return 0, p.giveUpIfFull(ctx, err)
	}
	p.store.removePieces(ctx, append(all, mailbox.Entry{Name: mailbox.UnstoredName(p.node)}))
	return p.file.Size, nil
}

// removePieces removes pieces in order. Once the first is gone the upload has ended, so what it fails to remove is
// left for a sweep.
func (s *store) removePieces(ctx context.Context, pieces []mailbox.Entry) {
	for _, piece := range pieces {
		if err := s.box.Remove(ctx, piece.Name); err != nil {
			return
		}
	}
}

// sweep removes, now and then, the uploads that have long had no new piece.
func (s *store) sweep(ctx context.Context) {
	last := s.swept.Load()
	now := time.Now()
	if now.Sub(time.Unix(last, 0)) < sweepEvery {
		return
	}
	claimed := s.swept.CompareAndSwap(last, now.Unix())
	if !claimed {
		return // another request sweeps
	}
	all, _ := s.box.List(ctx, pieceFolder) // a failure is made up for by the next sweep
	live := map[string]bool{}
	for _, piece := range all {
		if upload, _ := splitPiece(piece.Name); now.Sub(piece.Modified) < s.limits.Unfinished {
			live[upload] = true
		}
	}
	s.removePieces(ctx, slices.DeleteFunc(all, func(piece mailbox.Entry) bool {
		upload, _ := splitPiece(piece.Name)
		return live[upload]
	}))
}

// piecesReader reads pieces as one file, with one open at a time.
type piecesReader struct {
	ctx  context.Context
	box  mailbox.Mailbox
	rest []mailbox.Entry
	open io.ReadCloser
	at   int64
}

func (r *piecesReader) Read(p []byte) (int, error) {
	for r.open == nil {
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
		piece := r.rest[0]
		r.rest = r.rest[1:]
		if _, offset := splitPiece(piece.Name); offset <= r.at && r.at < offset+piece.Size {
			var err error
			r.open, err = r.box.Get(r.ctx, piece.Name, r.at-offset)
			if err != nil {
				return 0, err
			}
		}
	}
	n, err := r.open.Read(p)
	r.at += int64(n)
	if errors.Is(err, io.EOF) {
		r.close()
		return n, nil
	}
	return n, err
}

func (r *piecesReader) close() {
	if r.open != nil {
		r.open.Close()
		r.open = nil
	}
}
