package comms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/txfile"
)

// downloads is what a call knows of the files that wait for the node.
type downloads struct {
	site       Site
	meter      *meter
	listed     bool            // the whole down folder has been named
	after      string          // the last name so far
	files      []string        // the named files that may still be wanted
	finished   map[string]bool // received, gone or damaged: not to be asked for again
	damaged    []string        // still to be reported
	steps      int             // rises with all progress
	more       bool            // the last plan left something out for want of room
	failed     error           // the node could not store something, and asks for no more
	deferLarge bool            // large segments wait for fetchLarge
}

func (s *downloads) isLarge(segment string) bool {
	have, _ := s.site.Wants(segment)
	return s.site.SegmentSize(segment)-have >= parallelFrom
}

// fetchLarge fetches the large segments from all the lines. What it fails to get is then
// asked of the call's own address, which shows the cause if that lasts.
func (s *downloads) fetchLarge(ctx context.Context, lines addresses) {
	s.deferLarge = false
	for _, name := range s.site.Segments() {
		if !s.isLarge(name) {
			continue
		}
		if err := fetchParallel(ctx, lines, s.site, s.meter, name); err == nil {
			s.meter.FilesReceived++
		}
	}
}

func (s *downloads) hasAllFiles() bool { return s.failed != nil || s.listed && len(s.files) == 0 }

func (s *downloads) plan(q *wire.Request, items int) {
	s.more = false
	q.Damaged = s.damaged[:min(len(s.damaged), items)]
	if s.failed != nil {
		return
	}
	if !s.listed {
		q.List = true
		q.After = s.after
	}
	// want adds name to the request if there is room, and reports whether it may be needed.
	want := func(name string) bool {
		if s.finished[name] {
			return false
		}
		if len(q.Wants) == items {
			s.more = true
			return true
		}
		have, wanted := s.site.Wants(name)
		if wanted {
			q.Wants = append(q.Wants, wire.Want{Name: name, Offset: have})
		}
		return wanted
	}
	s.files = slices.DeleteFunc(s.files, func(name string) bool { return !want(name) })
	for _, name := range s.site.Segments() {
		if !s.deferLarge || !s.isLarge(name) {
			want(name)
		}
	}
}

func (s *downloads) reported(damaged int) {
	s.damaged = s.damaged[damaged:]
	s.steps += damaged
}

func (s *downloads) recordAnswer(a wire.Answer, r *wire.Reader) error {
	switch a.Kind {
	case wire.Listed:
		s.files = append(s.files, a.Name)
		s.after = a.Name
	case wire.ListDone:
		s.listed = true
	case wire.Gone:
		s.finished[a.Name] = true
	case wire.File:
		return s.receive(a, r)
	default:
		return wire.ErrMalformed
	}
	s.steps++
	return nil
}

func (s *downloads) receive(a wire.Answer, r *wire.Reader) error {
	content := &io.LimitedReader{R: r, N: a.Size - a.Offset}
	have, wanted := s.site.Wants(a.Name)
	if have >= a.Size {
		have = 0 // the node's part is of another copy
	}
	// A pushed file starts at 0, and may be one that the node has all or some of.
	if wanted && have >= a.Offset && !s.finished[a.Name] {
		if _, err := io.CopyN(io.Discard, content, have-a.Offset); err != nil {
			return lineError{err}
		}
		s.meter.setProgress(a.Name, have, a.Size)
		metered := s.meter.reader(a.Name, a.Size, have, content, &s.meter.BytesReceived)
		err := s.site.Receive(a.Name, a.Size, have, metered)
		if r.Err() != nil {
			if now, _ := s.site.Wants(a.Name); now > have {
				s.steps++
			}
			return lineError{r.Err()}
		}
		s.finished[a.Name] = true
		s.steps++
		switch {
		case errors.Is(err, txfile.ErrDamaged):
			s.damaged = append(s.damaged, a.Name)
		case err != nil:
			// Dropping this response leaves the call free to send the node's work.
			s.failed = fmt.Errorf("receive %s: %w", a.Name, err)
			return lineError{s.failed}
		default:
			s.meter.FilesReceived++
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return lineError{err}
	}
	return nil
}
