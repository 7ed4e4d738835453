// Package mailbox stores the files that wait between hub and nodes, and gives them their names.
// Start at the Mailbox interface. Folder and package s3 implement it, and names.go has the names.
package mailbox

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrUnreachable says that a whole mailbox is away: an object store that does
// not answer, a stick that was pulled out.
var ErrUnreachable = errors.New("the mailbox cannot be reached")

// Mailbox stores files by name. A name is a clean relative path with forward
// slashes. A Mailbox is safe for concurrent use, by many processes.
type Mailbox interface {
	// List returns the files directly in a folder, such as "up", by name. A
	// folder that is not there is empty.
	List(ctx context.Context, folder string) ([]Entry, error)
	// ListPrefix is List for the files whose base name starts with prefix.
	ListPrefix(ctx context.Context, folder, prefix string) ([]Entry, error)
	// Get reads a file from offset on. The error wraps fs.ErrNotExist if there
	// is no such file.
	Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// Size returns the size of a file, or an error as Get does.
	Size(ctx context.Context, name string) (int64, error)
	// Put stores a file, replacing any of that name. No reader sees a part of it:
	// if content gives fewer than size bytes, nothing is stored.
	Put(ctx context.Context, name string, size int64, content io.Reader) error
	// Remove deletes a file, if it is there.
	Remove(ctx context.Context, name string) error
}

// Entry is a file in a Mailbox, by its whole name.
type Entry struct {
	Name string
	Size int64
	// Modified is when the file was put, by the mailbox's clock.
	Modified time.Time
}
