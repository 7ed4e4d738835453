package comms

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/system/panics"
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
	f := &parallelFetch{name: name, size: site.SegmentSize(name), read: have, next: have, fetchers: len(lines)}
	f.changed.L = &f.mutex
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer f.update(func() { f.closed = true })
	for _, line := range lines {
		d := newDialogue(site, line, wire.PartPath)
		fetchers.Go(func() { f.fetchParts(ctx, &d) })
	}
	return site.Receive(name, f.size, have, m.reader(name, f.size, have, f, &m.BytesReceived))
}

// update runs edit under the mutex, and wakes whoever waits.
func (f *parallelFetch) update(edit func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	edit()
	f.changed.Broadcast()
}

// Read gives the bytes in order, as soon as they have come.
func (f *parallelFetch) Read(buffer []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for len(f.parts) == 0 || f.parts[0].reached() == f.read {
		switch {
		case f.read == f.size:
			return 0, io.EOF
		case f.fetchers == 0:
			return 0, io.ErrUnexpectedEOF
		}
		f.changed.Wait()
	}
	first := f.parts[0]
	count := copy(buffer, first.data[f.read-first.start:])
	f.read += int64(count)
	if f.read == first.end() {
		f.parts = slices.Delete(f.parts, 0, 1)
		f.changed.Broadcast()
	}
	return count, nil
}

// fetchParts keeps one address busy until the segment is whole, or the address fails.
func (f *parallelFetch) fetchParts(ctx context.Context, d *dialogue) {
	defer f.update(func() { f.fetchers-- })
	for length := int64(minPart); ; {
		p, offset := f.claim(ctx, length)
		if p == nil {
			return
		}
		began := time.Now()
		err := panics.Catch(func() error { return f.fetchPart(d, p, offset) })
		var whole bool
		f.update(func() {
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
func (f *parallelFetch) claim(ctx context.Context, length int64) (*part, int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for !f.closed {
		at := slices.IndexFunc(f.parts, func(p *part) bool { return p.unfinished() && p.fetchers == 0 })
		if at < 0 && f.next < f.size && f.next-f.read < maxAhead {
			at = f.addPart(ctx, length)
		}
		if at < 0 {
			at = slices.IndexFunc(f.parts, (*part).unfinished)
		}
		if at >= 0 {
			f.parts[at].fetchers++
			return f.parts[at], f.parts[at].reached()
		}
		if f.next == f.size {
			break
		}
		f.changed.Wait()
	}
	return nil, 0
}

// addPart returns the index of a new part. Parts shrink towards the segment's end, where
// they may be fetched twice.
func (f *parallelFetch) addPart(ctx context.Context, length int64) int {
	left := f.size - f.next
	length = min(length, left, max(left/int64(2*f.fetchers), minPart))
	p := &part{start: f.next, data: make([]byte, 0, length)}
	p.needed, p.finish = context.WithCancel(ctx)
	f.parts = append(f.parts, p)
	f.next += length
	return len(f.parts) - 1
}

// fetchPart asks one address for a part from offset on.
func (f *parallelFetch) fetchPart(d *dialogue, p *part, offset int64) error {
	f.mutex.Lock()
	want := wire.Want{Name: f.name, Offset: offset, Length: p.end() - offset}
	f.mutex.Unlock()
	ask := func(w *wire.Writer) error {
		w.WriteRequest(wire.CallRequest{Wants: []wire.Want{want}})
		return nil
	}
	err := d.roundTrip(p.needed, ask, func(a wire.Answer, r *wire.Reader) error {
		if a != (wire.Answer{Kind: wire.File, Name: f.name, Size: f.size, Offset: offset}) {
			return wire.ErrMalformed
		}
		_, err := io.CopyN(&partWriter{f, p, offset}, r, want.Length)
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
	w.fetch.update(func() {
		known := min(w.part.reached()-w.offset, int64(len(data)))
		w.part.data = append(w.part.data, data[known:]...)
	})
	w.offset += int64(len(data))
	return len(data), nil
}
