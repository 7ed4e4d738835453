package server

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/line/mailbox"
)

const (
	// maxNotes bounds the incarnations of a node that have a note waiting. Notes
	// count apart, so that a node with a full backlog can still acknowledge.
	maxNotes = 1024
	// recountDivisor is the share of a limit, as a divisor, that a node may use between two
	// counts of its backlog. Counting reads the folder of the whole fleet.
	recountDivisor = 16
)

// load is an amount of backlog.
type load struct{ files, notes, bytes int64 }

func (l load) minus(m load) load {
	return load{l.files - m.files, l.notes - m.notes, l.bytes - m.bytes}
}

// covers reports whether l, an amount of room, is enough for need. It ignores the kinds of which nothing is
// needed.
func (l load) covers(need load) bool {
	return need.files <= max(l.files, 0) && need.notes <= max(l.notes, 0) && need.bytes <= max(l.bytes, 0)
}

// pieceCost returns what a piece counts towards a backlog. A tiny piece counts as the block of the disk that it
// takes.
func pieceCost(size int64) int64 { return max(size, 4<<10) }

// nodeState is what a server remembers of a node. Losing it does no harm.
type nodeState struct {
	notes sync.Mutex   // held to compare and replace a note
	calls atomic.Int32 // requests under way

	mu   sync.Mutex
	room load // left before the next count
}

func (l Limits) backlog() load { return load{int64(l.BacklogFiles), maxNotes, l.BacklogBytes} }

// capUncounted caps room at what may be used without counting.
func (s *store) capUncounted(room load) load {
	limit := s.limits.backlog()
	return load{
		min(room.files, limit.files/recountDivisor),
		min(room.notes, limit.notes/recountDivisor),
		min(room.bytes, limit.bytes/recountDivisor),
	}
}

func (s *store) nodeState(node string) *nodeState {
	state, ok := s.nodes.Load(node)
	if !ok {
		state, _ = s.nodes.LoadOrStore(node, &nodeState{room: s.capUncounted(s.limits.backlog())})
	}
	return state.(*nodeState)
}

// admit refuses a node that has no room for need, and else charges it for used.
func (s *store) admit(ctx context.Context, node string, need, used load) error {
	state := s.nodeState(node)
	state.mu.Lock()
	defer state.mu.Unlock()
	if !state.room.covers(need) {
		held, err := s.countBacklog(ctx, node)
		if err != nil {
			return err
		}
		room := s.limits.backlog().minus(held)
		state.room = s.capUncounted(room)
		if !room.covers(need) {
			return overLimit(fmt.Sprintf("%s has %d files of %d bytes, and %d notes, waiting for the hub's cycle, "+
				"and may have %d files of %d bytes, and %d notes; sync again after a cycle",
				node, held.files, held.bytes, held.notes, s.limits.BacklogFiles, s.limits.BacklogBytes, maxNotes))
		}
	}
	state.room = state.room.minus(used)
	return nil
}

// countBacklog returns what the mailbox holds from a node.
func (s *store) countBacklog(ctx context.Context, node string) (held load, err error) {
	files, err := s.box.ListPrefix(ctx, mailbox.UpFolder, node+".")
	if err != nil {
		return held, err
	}
	for _, file := range files {
		from, _, ok := mailbox.Parse(file.Name)
		if !ok || from.Node != node {
			continue
		}
		if isNote(file.Name) {
			held.notes++
			continue
		}
		held.files++
		held.bytes += file.Size
	}
	pieces, err := s.box.ListPrefix(ctx, pieceFolder, node+"~")
	for _, piece := range pieces {
		held.bytes += pieceCost(piece.Size)
		if _, offset := splitPiece(piece.Name); offset == 0 {
			held.files++
		}
	}
	return held, err
}
