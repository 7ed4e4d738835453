package comms

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/satchel/satchel/internal/line/comms/wire"
)

const (
	// eagerBytes of small files go with the first request, before the hub has
	// said that it lacks them. That saves an ordinary sync a round trip.
	eagerBytes = 4 << 10
	// maxRechecks is how often the hub is asked again about a request that was cut.
	// It may still be storing what arrived, and asking is cheaper than sending.
	maxRechecks = 4
)

// recheckPauses is the series of pauses before those questions: up to 8 ms at first, and up to 512 ms at last.
var recheckPauses = backoff.ExponentialBackOff{
	InitialInterval:     6 * time.Millisecond,
	MaxInterval:         384 * time.Millisecond,
	Multiplier:          4,
	RandomizationFactor: 1.0 / 3,
}

// uploads is what a call knows of the hub's copies of the node's files.
type uploads struct {
	site     Site
	meter    *meter
	known    map[string]*upload
	eager    int64     // bytes sent unasked
	steps    int       // rises with all progress
	more     bool      // the last plan left something out for want of room
	missed   []*upload // were in a request that was cut, and the hub has no more of them
	rechecks int       // answers in a row that showed nothing of that request
	lost     bool      // the hub has less of some file than it had
	refused  error
	pauses   backoff.ExponentialBackOff // before each recheck
}

type upload struct {
	Offer
	have     int64 // bytes at the hub, when it last said
	furthest int64 // only what goes beyond this is progress
	inFlight int64 // bytes sent since the hub last said
	answered bool  // the hub has said how much it has
	lostOnce bool
	done     bool
	refused  bool
	note     []byte // read once, so that a retry is the same note
	replaces string
}

func (s *uploads) track(offer Offer) (*upload, error) {
	if u := s.known[offer.Name]; u != nil {
		u.Open = offer.Open
		return u, nil
	}
	u := &upload{Offer: offer}
	s.known[offer.Name] = u
	if !offer.Note {
		return u, nil
	}
	content, err := offer.Open(0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	u.note, err = io.ReadAll(content)
	u.Size = int64(len(u.note))
	return u, err
}

// plan sends up to budget bytes of what the hub lacks, and asks about the rest.
func (s *uploads) plan(offers []Offer, items int, budget int64) ([]wire.Upload, error) {
	var plan []wire.Upload
	var behindRefusal bool
	s.more = false
	for _, offer := range offers {
		u, err := s.track(offer)
		if err != nil {
			return nil, err
		}
		behindRefusal = behindRefusal || u.refused && !u.Note
		if u.done || u.Size == 0 || behindRefusal && !u.Note {
			continue
		}
		if len(plan) == items {
			s.more = true
			break
		}
		length, include := s.lengthToSend(u, &budget)
		if !include {
			continue
		}
		next := wire.Upload{Name: u.Name, Size: u.Size, Offset: u.have, Length: length, Replaces: u.replaces}
		plan = append(plan, next)
	}
	return plan, nil
}

// lengthToSend returns how many bytes of u the next request carries, and takes them from the budget. With a
// length of 0 the request only asks about u, unless include is false.
func (s *uploads) lengthToSend(u *upload, budget *int64) (length int64, include bool) {
	switch {
	case u.Note:
		return u.Size, true
	case u.inFlight > 0:
		*budget = 0 // the question must not be cut off in its turn
	case u.answered:
		length = min(u.Size-u.have, *budget)
		*budget -= length
		s.more = s.more || *budget == 0
		return length, length != 0
	case s.eager+u.Size <= eagerBytes:
		s.eager += u.Size
		return u.Size, true
	}
	return 0, true
}

// write puts the planned bytes into a request.
func (s *uploads) write(w *wire.Writer, plan []wire.Upload) error {
	for _, next := range plan {
		if next.Length == 0 {
			continue
		}
		u := s.known[next.Name]
		u.inFlight = next.Length
		if err := u.copyTo(w, next.Offset, next.Length); err != nil {
			return fmt.Errorf("send %s: %w", u.Name, err)
		}
	}
	return nil
}

func (u *upload) copyTo(w *wire.Writer, offset, length int64) error {
	if u.Note {
		return w.Copy(bytes.NewReader(u.note), length)
	}
	content, err := u.Open(offset)
	if err != nil {
		return err
	}
	defer content.Close()
	return w.Copy(content, length)
}

// recordAnswer notes the hub's answer to one upload.
func (s *uploads) recordAnswer(asked wire.Upload, a wire.Answer) error {
	u := s.known[asked.Name]
	switch {
	case a.Kind == wire.OverLimit:
		u.done = true
		u.refused = true
		s.refused = cmp.Or(s.refused, fmt.Errorf("%w: %s; the node keeps its work", ErrLimit, printable(a.Text)))
		s.steps++
	case a.Kind == wire.OtherNote:
		if u.replaces == "" {
			s.steps++
		}
		u.replaces = a.Text
	case a.Kind == wire.Stored:
		s.recordStored(u, u.Size)
	case a.Offset >= u.Size:
		return wire.ErrMalformed
	case asked.Length == 0 && u.inFlight > eagerBytes && a.Offset == u.have:
		s.missed = append(s.missed, u)
	default:
		s.recordStored(u, a.Offset)
	}
	return nil
}

// recordStored notes that the hub has that many bytes of u.
func (s *uploads) recordStored(u *upload, have int64) {
	u.done = have == u.Size
	if !u.answered || have > u.furthest {
		u.furthest = have
		s.steps++
	}
	if have < u.have && !u.lostOnce {
		s.lost = true
		u.lostOnce = true
		u.furthest = have
	}
	s.meter.BytesSent += max(0, min(have-u.have, u.inFlight))
	if u.done && u.inFlight > 0 {
		s.meter.FilesSent++
	}
	// A file that the hub had whole before this call is no part of its progress.
	if !u.done || u.answered || u.inFlight > 0 {
		s.meter.setProgress(u.Name, have, u.Size)
	}
	u.have = have
	u.answered = true
	u.inFlight = 0
}

// endRoundTrip ends a round trip. If it showed nothing at all of a request that was
// cut, the question stays open, up to maxRechecks times.
func (s *uploads) endRoundTrip(advanced bool) {
	if len(s.missed) > 0 && !advanced && s.rechecks < maxRechecks {
		s.rechecks++
	} else {
		s.rechecks = 0
		s.pauses.Reset()
		for _, u := range s.missed {
			u.inFlight = 0
		}
	}
	s.missed = nil
}
