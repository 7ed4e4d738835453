package extract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/system/fault"
)

// Folder is where the databases go, each as NAME.db. A database has a hidden name until it is whole.
type Folder string

// Path returns where the finished database of a node goes.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name+".db") }

func (f Folder) partialPath(name string) string {
	return filepath.Join(string(f), "."+name+".db.partial")
}

// CheckFree fails if there is already a file at a node's Path.
func (f Folder) CheckFree(name string) error {
	if _, err := os.Lstat(f.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in the way; move it, or name another folder with --dir", f.Path(name))
	}
	return nil
}

// Publish moves the databases that Run has written to their Paths.
func (f Folder) Publish(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := f.publish(ctx, name); err != nil {
			return err
		}
	}
	if folder, err := os.Open(string(f)); err == nil {
		_ = folder.Sync() // not every system can sync a folder
		folder.Close()
	}
	return nil
}

func (f Folder) publish(ctx context.Context, name string) error {
	path := f.Path(name)
	// SQLite would take the journal of an earlier database of that name for the new database's.
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fault.Around(ctx, "node place", func() error { return os.Rename(f.partialPath(name), path) })
}

// RemovePartial removes the unfinished databases that a failure has left.
func (f Folder) RemovePartial(names []string) {
	for _, name := range names {
		_ = os.Remove(f.partialPath(name)) // after a success there is none
	}
}
