package office

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/line/mailbox/s3"
	"github.com/satchel/satchel/internal/system/disk"
)

// ownMailbox opens the mailbox that satchel.yaml names, when it is first needed.
type ownMailbox struct {
	rules *rules.File
	store *store

	mutex sync.Mutex
	// box is nil until the mailbox has been opened.
	box mailbox.Mailbox
}

// mailboxTimeout is how long a mailbox that does not answer can delay an operator's order, such as a revocation.
const mailboxTimeout = 10 * time.Second

func (m *ownMailbox) inBucket() bool { return strings.HasPrefix(m.rules.Mailbox, "s3://") }

// open returns the mailbox, and makes its folder if that has gone.
func (m *ownMailbox) open(ctx context.Context) (box mailbox.Mailbox, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.inBucket() {
		if err := disk.MkdirAll(m.rules.Mailbox); err != nil {
			return nil, fmt.Errorf("make the mailbox: %w", err)
		}
	}
	if m.box != nil {
		return m.box, nil
	}
	if m.inBucket() {
		box, err = s3.Open(ctx, m.rules.Mailbox)
	} else {
		box, err = mailbox.Folder(m.rules.Mailbox)
	}
	if err != nil {
		return nil, err
	}
	m.box = m.withMirror(box)
	return m.box, nil
}

func (m *ownMailbox) listUploads(ctx context.Context) ([]mailbox.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, mailboxTimeout)
	defer cancel()
	box, err := m.open(ctx)
	if err != nil {
		return nil, err
	}
	return box.List(ctx, mailbox.UpFolder)
}
