// Package mirror keeps a second copy of the files that nodes upload, somewhere that
// outlives the hub's machine. A hub that takes over from a copy which lags finds there
// the work of a node that can no longer send it again.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

const (
	// unmirroredFolder is where uploads wait in the mailbox while the mirror does not take them.
	unmirroredFolder = "unmirrored"
	// baseTimeout is how long the mirror can delay a step, plus a second for each MiB.
	baseTimeout = 10 * time.Second
	// coolDown is how long a mirror that has failed is not used, except by CatchUp.
	coolDown = 30 * time.Second
)

// Config is what a Mailbox needs of its hub.
type Config struct {
	// Open returns the mirror. It is called for each use, since a mirror may come and go.
	Open func(context.Context) (mailbox.Mailbox, error)
	// KeyFor returns the function that finds the key of an upload, as txfile.Open asks for it.
	KeyFor func(context.Context) (func(txfile.Address) (txfile.Key, error), error)
	// Record names one more file to keep in both places. The mirror's copy is read first.
	Record string
}

// Mailbox is a hub's mailbox with a mirror. An upload is copied there when it is put, or at
// the latest when it is removed. A mirror that fails holds up no node: see CatchUp.
type Mailbox struct {
	own    mailbox.Mailbox
	config Config

	mutex sync.Mutex
	// failedAt is when the mirror failed, if its last use did.
	failedAt time.Time
}

// New adds a mirror to the hub's own mailbox.
func New(own mailbox.Mailbox, c Config) *Mailbox { return &Mailbox{own: own, config: c} }

// List lists a folder of the hub's own mailbox.
func (m *Mailbox) List(ctx context.Context, folder string) ([]mailbox.Entry, error) {
	return m.own.List(ctx, folder)
}

// ListPrefix is List for the files whose base name starts with prefix.
func (m *Mailbox) ListPrefix(ctx context.Context, folder, prefix string) ([]mailbox.Entry, error) {
	return m.own.ListPrefix(ctx, folder, prefix)
}

// Size returns the size of a file in the hub's own mailbox.
func (m *Mailbox) Size(ctx context.Context, name string) (int64, error) { return m.own.Size(ctx, name) }

// isUpload reports whether a name is that of an upload, and not of a note.
func isUpload(name string) bool {
	from, at, ok := mailbox.Parse(name)
	return ok && from.Direction == txfile.Up && at.Number > 0
}

var errCoolingDown = errors.New("it has failed a moment ago")

// try runs work on the mirror, for a time that suits so many bytes, unless the mirror is cooling down.
func (m *Mailbox) try(ctx context.Context, size int64, work func(context.Context, mailbox.Mailbox) error) error {
	m.mutex.Lock()
	coolingDown := !m.failedAt.IsZero() && time.Since(m.failedAt) < coolDown
	m.mutex.Unlock()
	if coolingDown {
		return errCoolingDown
	}
	return m.use(ctx, size, work)
}

// use is try, even for a mirror that is cooling down.
func (m *Mailbox) use(ctx context.Context, size int64, work func(context.Context, mailbox.Mailbox) error) error {
	ctx, cancel := context.WithTimeout(ctx, baseTimeout+time.Duration(size>>20)*time.Second)
	defer cancel()
	mirror, err := m.config.Open(ctx)
	if err != nil {
		return m.recordOutcome(err)
	}
	return m.recordOutcome(work(ctx, mirror))
}

// recordOutcome starts a cool-down after a failure, or ends one after a success. It returns err.
func (m *Mailbox) recordOutcome(err error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.failedAt = time.Time{}
	if err != nil {
		m.failedAt = time.Now()
	}
	return err
}

// copyFile copies a file, unless another process has just removed it.
func copyFile(ctx context.Context, from mailbox.Mailbox, file mailbox.Entry, to mailbox.Mailbox, name string) error {
	content, err := from.Get(ctx, file.Name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer content.Close()
	return to.Put(ctx, name, file.Size, content)
}

// Put stores a file, and copies an upload or the Record before it returns.
func (m *Mailbox) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	if err := m.own.Put(ctx, name, size, content); err != nil {
		return err
	}
	if !isUpload(name) && name != m.config.Record {
		return nil
	}
	file := mailbox.Entry{Name: name, Size: size}
	err := m.try(ctx, size, func(ctx context.Context, mirror mailbox.Mailbox) error {
		return copyFile(ctx, m.own, file, mirror, name)
	})
	if name == m.config.Record {
		return err
	}
	return nil // Remove makes up for a failure
}

// Get reads a file. The Record comes from the mirror, if that has it.
func (m *Mailbox) Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if name != m.config.Record {
		return m.own.Get(ctx, name, offset)
	}
	var content io.ReadCloser
	err := m.try(ctx, 0, func(_ context.Context, mirror mailbox.Mailbox) (err error) {
		content, err = mirror.Get(ctx, name, offset) // it is read after this returns
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil || content == nil {
		return m.own.Get(ctx, name, offset)
	}
	return content, nil
}

// Remove deletes a file. An upload that is whole goes to the mirror first, or waits for it.
func (m *Mailbox) Remove(ctx context.Context, name string) error {
	if isUpload(name) {
		if err := m.copyBeforeRemoval(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return m.own.Remove(ctx, name)
}

// copyBeforeRemoval copies an upload that is whole to the mirror, or to unmirroredFolder if the mirror fails.
func (m *Mailbox) copyBeforeRemoval(ctx context.Context, name string) error {
	size, err := m.Size(ctx, name)
	if err != nil {
		return err
	}
	whole, err := m.isWhole(ctx, name)
	if err != nil {
		return err
	}
	if !whole {
		return nil
	}
	file := mailbox.Entry{Name: name, Size: size}
	err = m.try(ctx, size, func(ctx context.Context, mirror mailbox.Mailbox) error {
		mirroredSize, err := mirror.Size(ctx, name)
		if err == nil && mirroredSize == size {
			return nil
		}
		return copyFile(ctx, m.own, file, mirror, name)
	})
	if err == nil {
		return nil
	}
	return copyFile(ctx, m.own, file, m.own, path.Join(unmirroredFolder, path.Base(name)))
}

// isWhole reports whether an upload is authentic to its end. A damaged one must not take
// the place of its repeat.
func (m *Mailbox) isWhole(ctx context.Context, name string) (bool, error) {
	keyFor, err := m.config.KeyFor(ctx)
	if err != nil {
		return false, err
	}
	content, err := m.own.Get(ctx, name, 0)
	if err != nil {
		return false, err
	}
	defer content.Close()
	err = readToEnd(content, keyFor)
	if errors.Is(err, txfile.ErrDamaged) || errors.Is(err, txfile.ErrForeign) {
		return false, nil
	}
	return err == nil, err
}

func readToEnd(file io.Reader, keyFor func(txfile.Address) (txfile.Key, error)) error {
	_, body, err := txfile.Open(file, keyFor)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, body)
	return err
}

// CatchUp gives the mirror the uploads that it did not take before. It fails if the mirror still does not take
// them.
func (m *Mailbox) CatchUp(ctx context.Context) error {
	behind, err := m.List(ctx, unmirroredFolder)
	if err != nil {
		return err
	}
	for done, file := range behind {
		err := m.use(ctx, file.Size, func(ctx context.Context, mirror mailbox.Mailbox) error {
			return copyFile(ctx, m.own, file, mirror, path.Join(mailbox.UpFolder, path.Base(file.Name)))
		})
		if err != nil {
			return fmt.Errorf("%w; uploads that wait for it in the mailbox: %d", err, len(behind)-done)
		}
		if err := m.own.Remove(ctx, file.Name); err != nil {
			return err
		}
	}
	return nil
}

// Upload is a node's file that the mirror holds.
type Upload struct {
	mailbox.Entry
	From     txfile.Address
	Position txfile.Position
}

// Uploads lists the uploads in the mirror.
func (m *Mailbox) Uploads(ctx context.Context) ([]Upload, error) {
	mirror, err := m.config.Open(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := mirror.List(ctx, mailbox.UpFolder)
	var uploads []Upload
	for _, entry := range entries {
		if from, at, ok := mailbox.Parse(entry.Name); ok {
			uploads = append(uploads, Upload{entry, from, at})
		}
	}
	return uploads, err
}

// Fetch puts an upload back into the mailbox, as if its node had sent it again.
func (m *Mailbox) Fetch(ctx context.Context, u Upload) error {
	return m.use(ctx, u.Size, func(ctx context.Context, mirror mailbox.Mailbox) error {
		return copyFile(ctx, mirror, u.Entry, m.own, u.Name)
	})
}

// Drop removes an upload from the mirror.
func (m *Mailbox) Drop(ctx context.Context, u Upload) error {
	return m.use(ctx, 0, func(ctx context.Context, mirror mailbox.Mailbox) error { return mirror.Remove(ctx, u.Name) })
}
