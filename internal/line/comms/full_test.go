package comms_test

import (
	"context"
	"io"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/internal/line/mailbox"
)

// smallDisk is a mailbox with only so much room for unfinished uploads.
type smallDisk struct {
	mailbox.Mailbox
	room int64
}

func (d *smallDisk) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	pieces, err := d.List(ctx, "pieces")
	if err != nil {
		return err
	}
	needed := size
	for _, piece := range pieces {
		needed += piece.Size
	}
	if needed > d.room {
		return syscall.ENOSPC
	}
	return d.Mailbox.Put(ctx, name, size, content)
}

func TestAnUploadThatFillsTheMailboxMakesWay(t *testing.T) {
	h, s := newHub(t), newSite(t, "ann")
	roomy := h.Mailbox
	h.Mailbox = &smallDisk{roomy, 3 << 20}
	s.offer(5 << 20)
	t.Log(s.fails(dial(t, h.serve().URL), comms.ErrLimit))
	if len(h.list("pieces")) != 0 || len(h.list(mailbox.UnstoredFolder)) != 1 {
		t.Errorf("the mailbox holds %s", h.state())
	}

	h.Mailbox = roomy
	s.sync(dial(t, h.serve().URL))
	h.inStep(s)
	if left := h.list(mailbox.UnstoredFolder); len(left) != 0 {
		t.Errorf("the mailbox still has %v", left)
	}
}
