package comms

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
)

const (
	// parallelFrom is the fewest bytes of a segment that are worth several addresses.
	parallelFrom = 256 << 10
	// An address's parts double in size, from minPart to maxPart, while each takes less than quickPart.
	minPart   = 32 << 10
	maxPart   = 4 << 20
	quickPart = 500 * time.Millisecond
	// maxAhead bounds the bytes that wait in memory for an earlier part.
	maxAhead = 16 << 20
)

// parallelFetch reads one segment from several addresses at once. Each address takes the next
// part whenever it is free, so a quicker one carries more. With no new part left, it joins
// in on the oldest that is unfinished, so a slow or silent address holds nothing up.
type parallelFetch struct {
	name string
	size int64

	mutex   sync.Mutex
	changed sync.Cond
	// parts has the bytes from offset read up to offset next, as far as they have come.
	parts      []*part
	read, next int64
	// fetchers counts the addresses that are still at work.
	fetchers int
	closed   bool
}

// part is a range of the segment. Its data grows to its capacity.
type part struct {
	start    int64
	data     []byte
	fetchers int
	// needed ends once the part is whole.
	needed context.Context
	finish context.CancelFunc
}

func (p *part) reached() int64   { return p.start + int64(len(p.data)) }
func (p *part) end() int64       { return p.start + int64(cap(p.data)) }
func (p *part) unfinished() bool { return len(p.data) < cap(p.data) }

// fetchParallel has the site receive the rest of a segment from all the lines.
func fetchParallel(ctx context.Context, lines addresses, site Site, m *meter, name string) error {
	have, _ := site.Wants(name)
	s := &parallelFetch{name: name, size: site.SegmentSize(name), read: have, next: have, fetchers: len(lines)}
	s.changed.L = &s.mutex
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.change(func() { s.closed = true })
	for _, line := range lines {
		d := newDialogue(site, line, wire.PartPath)
		fetchers.Go(func() { s.fetchParts(ctx, &d) })
	}
	return site.Receive(name, s.size, have, m.reader(name, s.size, have, s, &m.BytesReceived))
}

// change runs edit under the mutex, and wakes whoever waits.
func (s *parallelFetch) change(edit func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit()
	s.changed.Broadcast()
}

// Read gives the bytes in order, as soon as they have come.
func (s *parallelFetch) Read(buffer []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.parts) == 0 || s.parts[0].reached() == s.read {
		switch {
		case s.read == s.size:
			return 0, io.EOF
		case s.fetchers == 0:
			return 0, io.ErrUnexpectedEOF
		}
		s.changed.Wait()
	}
	first := s.parts[0]
	count := copy(buffer, first.data[s.read-first.start:])
	s.read += int64(count)
	if s.read == first.end() {
		s.parts = slices.Delete(s.parts, 0, 1)
		s.changed.Broadcast()
	}
	return count, nil
}

// fetchParts keeps one address busy until the segment is whole, or the address fails.
func (s *parallelFetch) fetchParts(ctx context.Context, d *dialogue) {
	defer s.change(func() { s.fetchers-- })
	for length := int64(minPart); ; {
		p, offset := s.claim(ctx, length)
		if p == nil {
			return
		}
		began := time.Now()
		err := s.fetchPart(d, p, offset)
		var whole bool
		s.change(func() {
			p.fetchers--
			whole = !p.unfinished()
		})
		switch {
		case !whole:
			return
		case err == nil && time.Since(began) < quickPart:
			length = min(2*length, maxPart)
		}
	}
}

// claim returns a part to fetch, and the offset to start at; or nil if none is left.
// A new part has at most length bytes.
func (s *parallelFetch) claim(ctx context.Context, length int64) (*part, int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for !s.closed {
		at := slices.IndexFunc(s.parts, func(p *part) bool { return p.unfinished() && p.fetchers == 0 })
		if at < 0 && s.next < s.size && s.next-s.read < maxAhead {
			at = s.addPart(ctx, length)
		}
		if at < 0 {
			at = slices.IndexFunc(s.parts, (*part).unfinished)
		}
		if at >= 0 {
			s.parts[at].fetchers++
			return s.parts[at], s.parts[at].reached()
		}
		if s.next == s.size {
			break
		}
		s.changed.Wait()
	}
	return nil, 0
}

// addPart returns the index of a new part. Parts shrink towards the segment's end, where
// they may be fetched twice.
func (s *parallelFetch) addPart(ctx context.Context, length int64) int {
	left := s.size - s.next
	length = min(length, left, max(left/int64(2*s.fetchers), minPart))
	p := &part{start: s.next, data: make([]byte, 0, length)}
	p.needed, p.finish = context.WithCancel(ctx)
	s.parts = append(s.parts, p)
	s.next += length
	return len(s.parts) - 1
}

// fetchPart asks one address for a part from offset on.
func (s *parallelFetch) fetchPart(d *dialogue, p *part, offset int64) error {
	s.mutex.Lock()
	want := wire.Want{Name: s.name, Offset: offset, Length: p.end() - offset}
	s.mutex.Unlock()
	ask := func(w *wire.Writer) error {
		w.Request(wire.Request{Wants: []wire.Want{want}})
		return nil
	}
	err := d.roundTrip(p.needed, ask, func(a wire.Answer, r *wire.Reader) error {
		if a != (wire.Answer{Kind: wire.File, Name: s.name, Size: s.size, Offset: offset}) {
			return wire.ErrMalformed
		}
		_, err := io.CopyN(&partWriter{s, p, offset}, r, want.Length)
		return err
	})
	if err == nil {
		p.finish()
	}
	return err
}

// partWriter adds to a part whatever another address has not brought already.
type partWriter struct {
	fetch  *parallelFetch
	part   *part
	offset int64
}

func (w *partWriter) Write(data []byte) (int, error) {
	w.fetch.change(func() {
		known := min(w.part.reached()-w.offset, int64(len(data)))
		w.part.data = append(w.part.data, data[known:]...)
	})
	w.offset += int64(len(data))
	return len(data), nil
}
