package comms

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// ViaMailbox returns the line of a node that reaches a mailbox itself: a shared
// folder, or a stick.
func ViaMailbox(box mailbox.Mailbox) WaitingLine { return mailboxLine{box} }

type mailboxLine struct{ box mailbox.Mailbox }

// mailboxExchange is one exchange with a mailbox.
type mailboxExchange struct {
	box    mailbox.Mailbox
	site   Site
	meter  meter
	notice Notice
	// missedFile is set if a file was gone by the time that it was fetched.
	missedFile bool
}

func (l mailboxLine) Exchange(ctx context.Context, site Site, progress func(Progress)) (Traffic, error) {
	x := &mailboxExchange{box: l.box, site: site, meter: meter{report: progress}}
	receiveErr := x.receive(ctx)
	if receiveErr == nil && x.missedFile { // the hub may have merged the file into a new one
		receiveErr = x.receive(ctx)
	}
	// The node's work goes out even if something could not be read.
	offerErr := x.offer(ctx)
	err := cmp.Or(receiveErr, offerErr)
	if errors.Is(err, mailbox.ErrUnreachable) {
		err = fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return x.meter.Traffic, errors.Join(x.notice.Err(site), err)
}

// receive gives the node the files of its down folder, and then the segments that they name.
func (x *mailboxExchange) receive(ctx context.Context) error {
	address, _ := x.site.Identity()
	files, err := x.box.List(ctx, mailbox.DownFolder(address.Node))
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Name == NoticeName(address) {
			x.readNotice(ctx, file.Name)
			continue
		}
		if !mailbox.IsFor(file.Name, address, txfile.Down) {
			continue
		}
		if err := x.fetch(ctx, file.Name, file.Size); err != nil {
			return err
		}
	}
	for _, name := range x.site.Segments() {
		size, err := x.box.Size(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := x.fetch(ctx, name, size); err != nil {
			return err
		}
	}
	return nil
}

func (x *mailboxExchange) readNotice(ctx context.Context, name string) {
	content, err := x.box.Get(ctx, name, 0)
	if err != nil {
		return // the hub has just taken it back
	}
	defer content.Close()
	x.notice = ReadNotice(x.site, content)
}

// fetch gives the node what it lacks of one file. It removes a damaged copy, so that the hub offers the file
// again.
func (x *mailboxExchange) fetch(ctx context.Context, name string, size int64) error {
	have, wanted := x.site.Wants(name)
	if !wanted {
		return nil
	}
	if have >= size {
		have = 0 // the node's part is of another copy
	}
	content, err := x.box.Get(ctx, name, have)
	if errors.Is(err, fs.ErrNotExist) {
		x.missedFile = true
		return nil
	}
	if err != nil {
		return err
	}
	x.meter.setProgress(name, have, size)
	metered := x.meter.reader(name, size, have, io.LimitReader(content, size-have), &x.meter.BytesReceived)
	err = x.site.Receive(name, size, have, metered)
	content.Close()
	switch {
	case errors.Is(err, txfile.ErrDamaged):
		_, key := x.site.Identity()
		return mailbox.RemoveDamaged(ctx, x.box, name, key)
	case err != nil:
		return fmt.Errorf("receive %s: %w", name, err)
	}
	x.meter.FilesReceived++
	return nil
}

// offer puts each of the node's files into the mailbox, unless it is there already.
func (x *mailboxExchange) offer(ctx context.Context) error {
	offers, err := x.site.Offers()
	if err != nil {
		return err
	}
	for _, offer := range offers {
		if x.isInMailbox(ctx, offer) {
			continue
		}
		content, err := offer.Open(0)
		if err != nil {
			return err
		}
		metered := x.meter.reader(offer.Name, offer.Size, 0, content, &x.meter.BytesSent)
		err = x.box.Put(ctx, offer.Name, offer.Size, metered)
		content.Close()
		if err != nil {
			return err
		}
		x.meter.FilesSent++
	}
	return nil
}

// isInMailbox reports whether the mailbox has exactly the offer's bytes. What cannot
// be read there is as good as missing.
func (x *mailboxExchange) isInMailbox(ctx context.Context, offer Offer) bool {
	size, err := x.box.Size(ctx, offer.Name)
	if err != nil || size != offer.Size {
		return false
	}
	theirs, err := x.box.Get(ctx, offer.Name, 0)
	if err != nil {
		return false
	}
	defer theirs.Close()
	ours, err := offer.Open(0)
	if err != nil {
		return false
	}
	defer ours.Close()
	return haveSameBytes(ours, theirs, offer.Size)
}

// haveSameBytes reports whether both readers give size bytes, and the same ones.
func haveSameBytes(a, b io.Reader, size int64) bool {
	step := min(size, 32<<10)
	fromA, fromB := make([]byte, step), make([]byte, step)
	for left := size; left > 0; left -= step {
		n := min(left, step)
		_, errA := io.ReadFull(a, fromA[:n])
		_, errB := io.ReadFull(b, fromB[:n])
		if errA != nil || errB != nil || !bytes.Equal(fromA[:n], fromB[:n]) {
			return false
		}
	}
	return true
}
