package comms_test

import (
	"context"
	"io"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// onBothLines runs a test of what every Line must do.
func onBothLines(t *testing.T, test func(h *hub, s *site, line func() comms.Line)) {
	t.Run("folder", func(t *testing.T) {
		h := newHub(t)
		test(h, newSite(t, "ann"), func() comms.Line { return comms.ViaMailbox(h.Mailbox) })
	})
	t.Run("http", func(t *testing.T) {
		h := newHub(t)
		test(h, newSite(t, "ann"), func() comms.Line { return dial(t, h.serve().URL) })
	})
}

func TestFilesGoBothWaysOnce(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		down := append(h.leave(s, 1, 100, 5000, 300_000), h.leave(s, 2, 200_000, 70)...)
		h.leave(newSite(h.t, "bob"), 1, 100, 99)
		h.put("down/ann/Thumbs.db", noise(9))
		s.offer(5000)
		s.offer(2 << 20)
		s.note(0)
		var want comms.Traffic
		for _, content := range s.sent {
			want.FilesSent++
			want.BytesSent += int64(len(content))
		}
		for _, name := range down {
			want.FilesReceived++
			want.BytesReceived += int64(len(h.read(name)))
		}
		var last comms.Progress
		got, err := line().Exchange(h.t.Context(), s, func(p comms.Progress) {
			if p.Done < last.Done || p.Done > p.Total {
				h.t.Errorf("progress went from %v to %v", last, p)
			}
			last = p
		})
		must(h.t, err)
		h.inStep(s, down...)
		total := want.BytesSent + want.BytesReceived
		if got != want || last != (comms.Progress{Done: total, Total: total}) {
			h.t.Errorf("got %+v and %+v, want %+v", got, last, want)
		}
		last = comms.Progress{}
		again, err := line().Exchange(h.t.Context(), s, func(p comms.Progress) { last = p })
		must(h.t, err)
		if again.BytesSent > 200 || again.FilesReceived > 0 || last.Total != again.BytesSent {
			h.t.Errorf("the second exchange moved %+v, and reported %+v", again, last)
		}
	})
}

func TestManyFiles(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		var down []string
		for i := range 600 {
			down = append(down, h.leave(s, uint64(i+1), 100, 10+i)...)
			s.offer(100)
		}
		s.sync(line())
		h.inStep(s, down...)
	})
}

func TestANoteReplacesTheLastAndACutCopyIsSentAgain(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		name := s.offer(9000)
		s.note(1)
		s.sync(line())
		h.put(name, s.sent[name][:4000])
		s.note(2)
		s.sync(line())
		h.inStep(s)
	})
}

func TestAFlippedBitOnAStickIsRepaired(t *testing.T) {
	h, s := newHub(t), newSite(t, "ann")
	name := s.offer(100_000)
	h.put(name, flipped(s.sent[name]))
	s.sync(comms.ViaMailbox(h.Mailbox))
	h.inStep(s)
}

func flipped(b []byte) []byte { return append(b[:len(b)-1:len(b)-1], b[len(b)-1]^1) }

func TestOnlyDamagedCopiesAreRemoved(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		bad, good := h.leave(s, 1, 100)[0], h.leave(s, 2, 100)[0]
		segments := h.leave(s, 3, 100, 500, 600)[1:]
		h.put(bad, flipped(h.read(bad)))
		h.put(segments[0], h.read(segments[0])[:250])
		// These two are whole in the mailbox: the node's own parts are at fault.
		s.got[good], s.got[segments[1]] = noise(50), noise(50)
		s.sync(line())
		if h.read(bad) != nil || h.read(segments[0]) != nil {
			h.t.Error("a damaged file stays")
		}
		s.sync(line())
		h.inStep(s, good, segments[1])
	})
}

func TestDownloadsResumeAtTheByte(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		small, large, stale := h.leave(s, 1, 1000)[0], h.leave(s, 2, 100_000)[0], h.leave(s, 3, 70_000)[0]
		s.got[small], s.got[large], s.got[stale] = h.read(small)[:333], h.read(large)[:77_777], noise(80_000)
		want := len(h.read(small)) - 333 + len(h.read(large)) - 77_777 + len(h.read(stale))
		if got := s.sync(line()).BytesReceived; got != int64(want) {
			h.t.Errorf("received %d bytes, want %d", got, want)
		}
		h.inStep(s, small, large, stale)
	})
}

// vanishing is a mailbox from which the hub removes a file just as it is wanted.
type vanishing struct {
	mailbox.Mailbox
	name string
}

func (v vanishing) Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if name == v.name {
		_ = v.Remove(ctx, name)
	}
	return v.Mailbox.Get(ctx, name, offset)
}

func TestMissingFilesAreNoError(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		h.Mailbox = vanishing{h.Mailbox, h.leave(s, 1, 100)[0]}
		down := h.leave(s, 2, 100, 50, 60)
		must(h.t, h.Mailbox.Remove(h.t.Context(), down[2]))
		s.sync(line())
		h.inStep(s, down[:2]...)
	})
}

func TestANodeWithAFullDiskStillSends(t *testing.T) {
	onBothLines(t, func(h *hub, s *site, line func() comms.Line) {
		h.leave(s, 1, 100)
		s.offer(100_000)
		s.diskFull = true
		_ = s.fails(line(), errDiskFull)
		h.inStep(s)
	})
}
