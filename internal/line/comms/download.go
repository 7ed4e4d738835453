package comms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/line/comms/wire"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// downloads is what a call knows of the files that wait for the node.
type downloads struct {
	site       Site
	meter      *meter
	listed     bool            // the whole down folder has been named
	after      string          // the last name so far
	files      []string        // the named files that may still be wanted
	relisted   bool            // the listing has been started again
	finished   map[string]bool // received, gone or damaged: not to be asked for again
	damaged    []string        // still to be reported
	progress   int             // rises with all progress
	truncated  bool            // the last plan left something out for want of room
	failed     error           // the node could not store something, and asks for no more
	deferLarge bool            // large segments wait for fetchLarge
}

func (d *downloads) isLarge(segment string) bool {
	have, _ := d.site.Wants(segment)
	return d.site.SegmentSize(segment)-have >= parallelFrom
}

// fetchLarge fetches the large segments from all the lines. What it fails to get is then
// asked of the call's own address, which shows the cause if that lasts.
func (d *downloads) fetchLarge(ctx context.Context, lines addresses) {
	d.deferLarge = false
	for _, name := range d.site.Segments() {
		if !d.isLarge(name) {
			continue
		}
		if err := fetchParallel(ctx, lines, d.site, d.meter, name); err == nil {
			d.meter.FilesReceived++
		}
	}
}

// hasAllFiles reports whether the node expects no more files of its down folder.
func (d *downloads) hasAllFiles() bool { return d.failed != nil || d.listed && len(d.files) == 0 }

// plan adds to a request what the node has to report and to ask for, with at most maxItems in each list.
func (d *downloads) plan(request *wire.CallRequest, maxItems int) {
	d.truncated = false
	request.Damaged = d.damaged[:min(len(d.damaged), maxItems)]
	if d.failed != nil {
		return
	}
	if !d.listed {
		request.List = true
		request.After = d.after
	}
	// want adds name to the request if there is room, and reports whether it may be needed.
	want := func(name string) bool {
		if d.finished[name] {
			return false
		}
		if len(request.Wants) == maxItems {
			d.truncated = true
			return true
		}
		have, wanted := d.site.Wants(name)
		if wanted {
			request.Wants = append(request.Wants, wire.Want{Name: name, Offset: have})
		}
		return wanted
	}
	d.files = slices.DeleteFunc(d.files, func(name string) bool { return !want(name) })
	for _, name := range d.site.Segments() {
		if !d.deferLarge || !d.isLarge(name) {
			want(name)
		}
	}
}

// recordReported notes that the hub has been told of that many damaged files.
func (d *downloads) recordReported(damaged int) {
	d.damaged = d.damaged[damaged:]
	d.progress += damaged
}

func (d *downloads) recordAnswer(a wire.Answer, r *wire.Reader) error {
	switch a.Kind {
	case wire.Listed:
		d.files = append(d.files, a.Name)
		d.after = a.Name
	case wire.ListDone:
		d.listed = true
	case wire.Gone:
		d.finished[a.Name] = true
		if !d.relisted && !mailbox.IsSegment(a.Name) { // the hub may have merged the file into a new one
			d.relisted, d.listed, d.after = true, false, ""
		}
	case wire.File:
		return d.receive(a, r)
	default:
		return wire.ErrMalformed
	}
	d.progress++
	return nil
}

// receive reads the bytes that follow a File answer, and gives the node those that it lacks.
func (d *downloads) receive(a wire.Answer, r *wire.Reader) error {
	content := &io.LimitedReader{R: r, N: a.Size - a.Offset}
	have, wanted := d.site.Wants(a.Name)
	if have >= a.Size {
		have = 0 // the node's part is of another copy
	}
	// A pushed file starts at 0, and may be one that the node has all or some of.
	if wanted && have >= a.Offset && !d.finished[a.Name] {
		if _, err := io.CopyN(io.Discard, content, have-a.Offset); err != nil {
			return lineError{err}
		}
		if err := d.store(a, have, content, r); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return lineError{err}
	}
	return nil
}

// store gives the node a file's bytes from offset have on. content reads them from the response r.
func (d *downloads) store(a wire.Answer, have int64, content io.Reader, r *wire.Reader) error {
	d.meter.setProgress(a.Name, have, a.Size)
	metered := d.meter.reader(a.Name, a.Size, have, content, &d.meter.BytesReceived)
	err := d.site.Receive(a.Name, a.Size, have, metered)
	if r.Err() != nil {
		if now, _ := d.site.Wants(a.Name); now > have {
			d.progress++
		}
		return lineError{r.Err()}
	}
	d.finished[a.Name] = true
	d.progress++
	switch {
	case errors.Is(err, txfile.ErrDamaged):
		d.damaged = append(d.damaged, a.Name)
	case err != nil:
		// Dropping this response leaves the call free to send the node's work.
		d.failed = fmt.Errorf("receive %s: %w", a.Name, err)
		return lineError{d.failed}
	default:
		d.meter.FilesReceived++
	}
	return nil
}
