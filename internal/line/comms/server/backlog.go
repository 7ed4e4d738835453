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

// covers ignores the kinds of which nothing is needed.
func (l load) covers(need load) bool {
	return need.files <= max(l.files, 0) && need.notes <= max(l.notes, 0) && need.bytes <= max(l.bytes, 0)
}

// pieceCost makes a flood of tiny pieces count for the disk that it takes.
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
	a, ok := s.nodes.Load(node)
	if !ok {
		a, _ = s.nodes.LoadOrStore(node, &nodeState{room: s.capUncounted(s.limits.backlog())})
	}
	return a.(*nodeState)
}

// admit refuses a node that has no room for need, and else charges it for used.
func (s *store) admit(ctx context.Context, node string, need, used load) error {
	a := s.nodeState(node)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.room.covers(need) {
		held, err := s.count(ctx, node)
		if err != nil {
			return err
		}
		room := s.limits.backlog().minus(held)
		a.room = s.capUncounted(room)
		if !room.covers(need) {
			return overLimit(fmt.Sprintf("%s has %d files of %d bytes, and %d notes, waiting for the hub's cycle, "+
				"and may have %d files of %d bytes, and %d notes; sync again after a cycle",
				node, held.files, held.bytes, held.notes, s.limits.BacklogFiles, s.limits.BacklogBytes, maxNotes))
		}
	}
	a.room = a.room.minus(used)
	return nil
}

// count returns what the mailbox holds from a node.
func (s *store) count(ctx context.Context, node string) (held load, err error) {
	files, err := s.box.ListPrefix(ctx, mailbox.UpFolder, node+".")
	if err != nil {
		return held, err
	}
	for _, file := range files {
		switch a, _, ok := mailbox.Parse(file.Name); {
		case !ok || a.Node != node:
		case isNote(file.Name):
			held.notes++
		default:
			held.files++
			held.bytes += file.Size
		}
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
