// Package mailbox is where files wait, and what they are called there.
package mailbox

import (
	"context"
	"io"
)

// Mailbox stores files by name. A name is a clean relative path with forward
// slashes. A Mailbox is safe for concurrent use, by many processes.
type Mailbox interface {
	// List returns the files directly in a folder, such as "up", by name. A
	// folder that is not there is empty.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Get reads a file from offset on. The error wraps fs.ErrNotExist if there
	// is no such file.
	Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// Size returns the size of a file, or an error as Get does.
	Size(ctx context.Context, name string) (int64, error)
	// Put stores a file, replacing any of that name. No reader sees a part of it.
	Put(ctx context.Context, name string, size int64, content io.Reader) error
	// Remove deletes a file, if it is there.
	Remove(ctx context.Context, name string) error
}

// Entry is a file in a Mailbox, by its whole name.
type Entry struct {
	Name string
	Size int64
}
