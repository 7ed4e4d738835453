package mailbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/satchel/satchel/txfile"
)

// carried is a folder that people handle, such as one on a memory stick.
type carried struct {
	folder *folder
	keyFor func(txfile.Address) (txfile.Key, error)
	warn   func(error)

	restoreSegmentNames sync.Once
}

// Carried is Folder for a folder that may be unplugged at any moment, and whose files may have been
// copied by hand. Put returns once the file is on the disk. A file that has been renamed gets
// its own name back, for which keyFor is as in txfile.Open. warn is told of any file that does not.
func Carried(dir string, keyFor func(txfile.Address) (txfile.Key, error), warn func(error)) (Mailbox, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	f.durable = true
	return &carried{folder: f, keyFor: keyFor, warn: warn}, nil
}

func (c *carried) List(ctx context.Context, folder string) ([]Entry, error) {
	entries, err := c.folder.List(ctx, folder)
	if err != nil {
		return entries, err
	}
	renamed := c.restoreNames(entries)
	if !renamed {
		return entries, nil
	}
	return c.folder.List(ctx, folder)
}

func (c *carried) ListPrefix(ctx context.Context, folder, prefix string) ([]Entry, error) {
	return c.folder.ListPrefix(ctx, folder, prefix)
}

func (c *carried) Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	return c.folder.Get(ctx, name, offset)
}

func (c *carried) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	return c.folder.Put(ctx, name, size, content)
}

func (c *carried) Remove(ctx context.Context, name string) error { return c.folder.Remove(ctx, name) }

// Size looks for renamed segments only when one is missing, since there may be many to read.
func (c *carried) Size(ctx context.Context, name string) (int64, error) {
	size, err := c.folder.Size(ctx, name)
	if !errors.Is(err, fs.ErrNotExist) || !IsSegment(name) {
		return size, err
	}
	c.restoreSegmentNames.Do(func() { _, _ = c.List(ctx, SegmentFolder) }) // if that fails, the segment stays missing
	return c.folder.Size(ctx, name)
}

// restoreNames gives their own names back to those of the files that were renamed, and reports whether it has
// renamed any.
func (c *carried) restoreNames(entries []Entry) (renamed bool) {
	for _, entry := range entries {
		if _, _, ok := Parse(entry.Name); ok || IsSegment(entry.Name) || systemFiles[path.Base(entry.Name)] {
			continue
		}
		err := c.restoreName(entry.Name)
		if err != nil {
			c.warn(fmt.Errorf("%s is passed over: %w", c.folder.path(entry.Name), err))
		}
		renamed = renamed || err == nil
	}
	return renamed
}

// systemFiles are the files that Windows leaves in a folder. Other systems hide theirs.
var systemFiles = map[string]bool{"desktop.ini": true, "Thumbs.db": true}

func (c *carried) restoreName(name string) error {
	own, err := c.ownName(name)
	if err != nil {
		return err
	}
	if path.Dir(own) != path.Dir(name) {
		return fmt.Errorf("it is %s; move it to that folder", own)
	}
	// This may replace a copy, or another note. Nothing is lost: a sender offers each file again.
	if err := os.Rename(c.folder.path(name), c.folder.path(own)); err != nil {
		return fmt.Errorf("it was renamed, and must be %s again: %w", path.Base(own), err)
	}
	return nil
}

// ownName returns the name that a file's content gives it.
func (c *carried) ownName(name string) (string, error) {
	file, err := os.Open(c.folder.path(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	if path.Dir(name) == SegmentFolder {
		hash := sha256.New()
		_, err := io.Copy(hash, file)
		return SegmentName(txfile.Segment{SHA256: [32]byte(hash.Sum(nil))}), err
	}
	header, _, err := txfile.Open(file, c.keyFor)
	if err != nil {
		return "", fmt.Errorf("it has neither the name nor the content of a file for this site (%w); remove it", err)
	}
	return Name(header.Address, header.Position), nil
}
