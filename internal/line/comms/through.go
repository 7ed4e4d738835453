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
func ViaMailbox(box mailbox.Mailbox) Line { return mailboxLine{box} }

type mailboxLine struct{ box mailbox.Mailbox }

// mailboxExchange is one exchange with a mailbox.
type mailboxExchange struct {
	box    mailbox.Mailbox
	site   Site
	meter  meter
	notice Notice
}

func (t mailboxLine) Exchange(ctx context.Context, site Site, progress func(Progress)) (Traffic, error) {
	v := &mailboxExchange{box: t.box, site: site, meter: meter{report: progress}}
	receiveErr := v.receive(ctx)
	// The node's work goes out even if something could not be read.
	offerErr := v.offer(ctx)
	err := cmp.Or(receiveErr, offerErr)
	if errors.Is(err, mailbox.ErrUnreachable) {
		err = fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return v.meter.Traffic, errors.Join(v.notice.Err(site), err)
}

func (v *mailboxExchange) receive(ctx context.Context) error {
	address, _ := v.site.Identity()
	files, err := v.box.List(ctx, mailbox.DownFolder(address.Node))
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Name == NoticeName(address) {
			v.readNotice(ctx, file.Name)
			continue
		}
		if !mailbox.IsFor(file.Name, address, txfile.Down) {
			continue
		}
		if err := v.fetch(ctx, file.Name, file.Size); err != nil {
			return err
		}
	}
	for _, name := range v.site.Segments() {
		size, err := v.box.Size(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := v.fetch(ctx, name, size); err != nil {
			return err
		}
	}
	return nil
}

func (v *mailboxExchange) readNotice(ctx context.Context, name string) {
	content, err := v.box.Get(ctx, name, 0)
	if err != nil {
		return // the hub has just taken it back
	}
	defer content.Close()
	v.notice = ReadNotice(v.site, content)
}

func (v *mailboxExchange) fetch(ctx context.Context, name string, size int64) error {
	have, wanted := v.site.Wants(name)
	if !wanted {
		return nil
	}
	if have >= size {
		have = 0 // the node's part is of another copy
	}
	content, err := v.box.Get(ctx, name, have)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	v.meter.setProgress(name, have, size)
	metered := v.meter.reader(name, size, have, io.LimitReader(content, size-have), &v.meter.BytesReceived)
	err = v.site.Receive(name, size, have, metered)
	content.Close()
	switch {
	case errors.Is(err, txfile.ErrDamaged):
		_, key := v.site.Identity()
		return mailbox.RemoveDamaged(ctx, v.box, name, key)
	case err != nil:
		return fmt.Errorf("receive %s: %w", name, err)
	}
	v.meter.FilesReceived++
	return nil
}

func (v *mailboxExchange) offer(ctx context.Context) error {
	offers, err := v.site.Offers()
	if err != nil {
		return err
	}
	for _, offer := range offers {
		if v.holds(ctx, offer) {
			continue
		}
		content, err := offer.Open(0)
		if err != nil {
			return err
		}
		metered := v.meter.reader(offer.Name, offer.Size, 0, content, &v.meter.BytesSent)
		err = v.box.Put(ctx, offer.Name, offer.Size, metered)
		content.Close()
		if err != nil {
			return err
		}
		v.meter.FilesSent++
	}
	return nil
}

// holds reports whether the mailbox has exactly the offer's bytes. What cannot
// be read there is as good as missing.
func (v *mailboxExchange) holds(ctx context.Context, offer Offer) bool {
	size, err := v.box.Size(ctx, offer.Name)
	if err != nil || size != offer.Size {
		return false
	}
	theirs, err := v.box.Get(ctx, offer.Name, 0)
	if err != nil {
		return false
	}
	defer theirs.Close()
	ours, err := offer.Open(0)
	if err != nil {
		return false
	}
	defer ours.Close()
	step := min(offer.Size, 32<<10)
	a, b := make([]byte, step), make([]byte, step)
	for left := offer.Size; left > 0; left -= step {
		n := min(left, step)
		_, errA := io.ReadFull(ours, a[:n])
		_, errB := io.ReadFull(theirs, b[:n])
		if errA != nil || errB != nil || !bytes.Equal(a[:n], b[:n]) {
			return false
		}
	}
	return true
}
