package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// pieceSize is the most of an upload that is held in memory.
const pieceSize = wire.MaxNote

// store puts nodes' uploads into the mailbox.
type store struct {
	box     mailbox.Mailbox
	limits  Limits
	arrived func(node string, data bool)

	nodes      sync.Map // node → *nodeState
	assemblies singleflight.Group
	swept      atomic.Int64 // Unix time
}

// overLimit is a refusal in words that the node may read.
type overLimit string

func (o overLimit) Error() string { return string(o) }

// asAnswer turns an overLimit error into the answer that tells the node of it. It passes on anything else.
func asAnswer(a wire.Answer, err error) (wire.Answer, error) {
	if why, ok := errors.AsType[overLimit](err); ok {
		return wire.Answer{Kind: wire.OverLimit, Text: string(why)}, nil
	}
	return a, err
}

var (
	stored = wire.Answer{Kind: wire.Stored}
	// undetermined is what receive answers when only status can tell how much the hub has.
	undetermined = wire.Answer{Kind: wire.Partial}
)

func isNote(name string) bool {
	_, p, _ := mailbox.Parse(name)
	return p == txfile.Position{}
}

// receive reads an upload's bytes from r, and stores those that arrive.
func (s *store) receive(ctx context.Context, node string, u wire.Upload, r io.Reader) (a wire.Answer, err error) {
	content := &io.LimitedReader{R: r, N: u.Length}
	note := isNote(u.Name)
	whole := u.Length == u.Size && u.Size <= pieceSize
	switch {
	case u.Size > s.limits.FileBytes:
		err = overLimit(fmt.Sprintf("%s has %d bytes, and a file may have %d", u.Name, u.Size, s.limits.FileBytes))
	case note && !whole:
		err = overLimit(fmt.Sprintf("a note must come whole, and may have %d bytes", wire.MaxNote))
	case note:
		a, err = s.receiveNote(ctx, node, u, content)
	default:
		a, err = s.receiveData(ctx, node, u, content, whole)
	}
	a, err = asAnswer(a, err)
	if err != nil {
		return a, err
	}
	_, err = io.Copy(io.Discard, content)
	return a, err
}

// receiveNote stores a note. It replaces only the note that the caller named, so a replayed request, which names an
// older note or none, changes nothing.
func (s *store) receiveNote(ctx context.Context, node string, u wire.Upload, content io.Reader) (wire.Answer, error) {
	note := make([]byte, u.Size)
	if _, err := io.ReadFull(content, note); err != nil {
		return undetermined, err
	}
	state := s.nodeState(node)
	state.notes.Lock()
	defer state.notes.Unlock()
	old, err := readUpTo(ctx, s.box, u.Name, wire.MaxNote)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.admit(ctx, node, load{notes: 1}, load{notes: 1})
	case err != nil:
	case bytes.Equal(old, note):
		return stored, nil
	case wire.NoteDigest(old) != u.Replaces:
		return wire.Answer{Kind: wire.OtherNote, Text: wire.NoteDigest(old)}, nil
	}
	if err != nil {
		return undetermined, err
	}
	return stored, s.deliver(ctx, node, u, bytes.NewReader(note))
}

func readUpTo(ctx context.Context, box mailbox.Mailbox, name string, limit int64) ([]byte, error) {
	content, err := box.Get(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, limit))
}

// receiveData stores the bytes of a file that is no note: as the file if they come whole, or else as pieces.
func (s *store) receiveData(
	ctx context.Context, node string, u wire.Upload, content io.Reader, whole bool,
) (wire.Answer, error) {
	if u.Length == 0 {
		return undetermined, nil
	}
	has, err := s.hasWholeFile(ctx, u)
	if err != nil {
		return stored, err
	}
	if has {
		return stored, nil
	}
	buffer := make([]byte, min(u.Length, pieceSize))
	for at, end := u.Offset, u.Offset+u.Length; at < end; {
		n, readErr := io.ReadFull(content, buffer[:min(end-at, pieceSize)])
		if whole && readErr == nil {
			file := load{files: 1, bytes: u.Size}
			if err := s.admit(ctx, node, file, file); err != nil {
				return undetermined, err
			}
			return stored, s.deliver(ctx, node, u, bytes.NewReader(buffer))
		}
		// What arrived before a cut is stored too.
		storeErr := s.piecesOf(node, u).add(ctx, at, buffer[:n])
		if err := errors.Join(storeErr, readErr); err != nil {
			return undetermined, err
		}
		at += int64(n)
	}
	return undetermined, nil
}

// hasWholeFile reports whether the whole file waits for the hub.
func (s *store) hasWholeFile(ctx context.Context, u wire.Upload) (bool, error) {
	size, err := s.box.Size(ctx, u.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return size == u.Size, err
}

// deliver puts a whole file where the hub looks for it, and tells the hub.
func (s *store) deliver(ctx context.Context, node string, u wire.Upload, content io.Reader) error {
	if err := s.box.Put(ctx, u.Name, u.Size, content); err != nil {
		return err
	}
	s.arrived(node, !isNote(u.Name))
	return nil
}

// status says how much of a file the hub has, and finishes one that has all its pieces.
func (s *store) status(ctx context.Context, node string, u wire.Upload) (wire.Answer, error) {
	has, err := s.hasWholeFile(ctx, u)
	if err != nil {
		return stored, err
	}
	if has {
		return stored, nil
	}
	pieces := s.piecesOf(node, u)
	have, err := pieces.storedBytes(ctx, u.Offset)
	switch {
	case err != nil:
	case have == 0:
		err = s.admit(ctx, node, load{files: 1, bytes: u.Size}, load{})
	case have >= u.Size:
		// This may outlast the connection; the caller's next one then waits for it.
		var result any
		assemble := func() (any, error) { return pieces.assemble(context.WithoutCancel(ctx)) }
		result, err, _ = s.assemblies.Do(pieces.prefix, assemble)
		have, _ = result.(int64)
	}
	if have >= u.Size {
		return stored, err
	}
	return asAnswer(wire.Answer{Kind: wire.Partial, Offset: have}, err)
}
