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
	site      Site
	meter     *meter
	known     map[string]*upload
	eager     int64                      // bytes sent unasked
	progress  int                        // rises with all progress
	truncated bool                       // the last plan left something out for want of room
	missed    []*upload                  // were in a request that was cut, and the hub has no more of them
	rechecks  int                        // answers in a row that showed nothing of that request
	lost      bool                       // the hub has less of some file than it had
	refused   error                      // why the hub refused the first file that it did
	pauses    backoff.ExponentialBackOff // before each recheck
}

// upload is what a call knows of the hub's copy of one file.
type upload struct {
	Offer
	have     int64  // bytes at the hub, when it last said
	furthest int64  // only what goes beyond this is progress
	inFlight int64  // bytes sent since the hub last said
	answered bool   // the hub has said how much it has
	lostOnce bool   // the hub has already lost bytes of it once
	done     bool   // stored whole, or refused
	refused  bool   // past the hub's limits
	note     []byte // read once, so that a retry is the same note
	replaces string // the digest of the note that the hub has in its place
}

// track returns the upload of an offer, and starts one if there is none. A file that takes the
// place of its thin copy has the same name, and another size.
func (all *uploads) track(offer Offer) (*upload, error) {
	if u := all.known[offer.Name]; u != nil && (u.Note || u.Size == offer.Size) {
		u.Open = offer.Open
		return u, nil
	}
	u := &upload{Offer: offer}
	all.known[offer.Name] = u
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

// plan returns the uploads of the next request. They carry up to budget bytes of what the hub lacks, and ask
// about the rest.
func (all *uploads) plan(offers []Offer, maxItems int, budget int64) ([]wire.Upload, error) {
	var plan []wire.Upload
	var behindRefusal bool
	all.truncated = false
	for _, offer := range offers {
		u, err := all.track(offer)
		if err != nil {
			return nil, err
		}
		behindRefusal = behindRefusal || u.refused && !u.Note
		if u.done || u.Size == 0 || behindRefusal && !u.Note {
			continue
		}
		if len(plan) == maxItems {
			all.truncated = true
			break
		}
		length, include := all.lengthToSend(u, &budget)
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
func (all *uploads) lengthToSend(u *upload, budget *int64) (length int64, include bool) {
	switch {
	case u.Note:
		return u.Size, true
	case u.inFlight > 0:
		*budget = 0 // a small request is less likely to be cut, as the last one was
	case u.answered:
		length = min(u.Size-u.have, *budget)
		*budget -= length
		all.truncated = all.truncated || *budget == 0
		return length, length != 0
	case all.eager+u.Size <= eagerBytes:
		all.eager += u.Size
		return u.Size, true
	}
	return 0, true
}

// write puts the planned bytes into a request.
func (all *uploads) write(w *wire.Writer, plan []wire.Upload) error {
	for _, next := range plan {
		if next.Length == 0 {
			continue
		}
		u := all.known[next.Name]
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
func (all *uploads) recordAnswer(asked wire.Upload, a wire.Answer) error {
	u := all.known[asked.Name]
	switch {
	case a.Kind == wire.OverLimit:
		u.done = true
		u.refused = true
		all.refused = cmp.Or(all.refused, fmt.Errorf("%w: %s; the node keeps its work", ErrLimit, printable(a.Text)))
		all.progress++
	case a.Kind == wire.OtherNote:
		if u.replaces == "" {
			all.progress++
		}
		u.replaces = a.Text
	case a.Kind == wire.Stored:
		all.recordStored(u, u.Size)
	case a.Offset >= u.Size:
		return wire.ErrMalformed
	case asked.Length == 0 && u.inFlight > eagerBytes && a.Offset == u.have:
		all.missed = append(all.missed, u)
	default:
		all.recordStored(u, a.Offset)
	}
	return nil
}

// recordStored notes that the hub has that many bytes of u.
func (all *uploads) recordStored(u *upload, have int64) {
	u.done = have == u.Size
	if !u.answered || have > u.furthest {
		u.furthest = have
		all.progress++
	}
	if have < u.have && !u.lostOnce {
		all.lost = true
		u.lostOnce = true
		u.furthest = have
	}
	all.meter.BytesSent += max(0, min(have-u.have, u.inFlight))
	if u.done && u.inFlight > 0 {
		all.meter.FilesSent++
	}
	// A file that the hub had whole before this call is no part of its progress.
	if !u.done || u.answered || u.inFlight > 0 {
		all.meter.setProgress(u.Name, have, u.Size)
	}
	u.have = have
	u.answered = true
	u.inFlight = 0
}

// endRoundTrip ends a round trip. If it showed nothing at all of a request that was
// cut, the question stays open, up to maxRechecks times.
func (all *uploads) endRoundTrip(advanced bool) {
	if len(all.missed) > 0 && !advanced && all.rechecks < maxRechecks {
		all.rechecks++
	} else {
		all.rechecks = 0
		all.pauses.Reset()
		for _, u := range all.missed {
			u.inFlight = 0
		}
	}
	all.missed = nil
}
