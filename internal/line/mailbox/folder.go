package mailbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/system/disk"
	"github.com/satchel/satchel/internal/system/fault"
)

const (
	tempPrefix = ".satchel-"
	// tempLife is the age at which a temporary file counts as abandoned. It allows for FAT, whose times are off
	// by the writer's time zone.
	tempLife = 36 * time.Hour
)

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// folder is a Mailbox in a folder of the file system.
type folder struct {
	root string
	// durable is set if changes wait for the disk.
	durable       bool
	sweepSegments sync.Once
}

// Folder returns the mailbox in dir, which must exist. It does not wait for
// the disk: a sender offers a file again until it is acknowledged.
//
// What is made in it gets the permissions and the owner of dir, whatever the user
// and the umask, so that all who share dir share its contents.
func Folder(dir string) (Mailbox, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func openFolder(dir string) (*folder, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("mailbox folder %s: %w; check the path, connect the drive, or create the folder",
			dir, fs.ErrNotExist)
	case err != nil:
		return nil, fmt.Errorf("open the mailbox folder: %w", err)
	case !info.IsDir():
		return nil, fmt.Errorf("mailbox %s is a file: name a folder", dir)
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &folder{root: root}, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

// locate checks ctx and a name, as every operation must, and returns the name's path.
func (f *folder) locate(ctx context.Context, name string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := CheckName(name); err != nil {
		return "", err
	}
	return f.path(name), nil
}

// checkRoot fails if the root is gone. A missing subfolder is merely empty.
func (f *folder) checkRoot() error {
	if _, err := os.Stat(f.root); err != nil {
		return fmt.Errorf("%w: %s is gone; connect the drive and try again", ErrUnreachable, f.root)
	}
	return nil
}

func (f *folder) List(ctx context.Context, folder string) ([]Entry, error) {
	return f.ListPrefix(ctx, folder, "")
}

func (f *folder) ListPrefix(ctx context.Context, folder, prefix string) ([]Entry, error) {
	dir, err := f.locate(ctx, folder)
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.checkRoot()
	}
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, file := range files {
		name := file.Name()
		if strings.HasPrefix(name, tempPrefix) {
			removeIfStale(dir, file)
		}
		if name[0] == '.' || !strings.HasPrefix(name, prefix) || !file.Type().IsRegular() {
			continue
		}
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Name: folder + "/" + name, Size: info.Size(), Modified: info.ModTime()})
	}
	return entries, nil
}

// removeIfStale clears up after a writer that was killed. A reader of a
// write-protected stick cannot, and need not.
func removeIfStale(dir string, temp fs.DirEntry) {
	if info, err := temp.Info(); err == nil && time.Since(info.ModTime()) > tempLife {
		_ = os.Remove(filepath.Join(dir, temp.Name()))
	}
}

func (f *folder) Get(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	at, err := f.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(at)
	if err != nil {
		return nil, err
	}
	if offset != 0 {
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			file.Close()
			return nil, err
		}
	}
	return file, nil
}

func (f *folder) Size(ctx context.Context, name string) (int64, error) {
	at, err := f.locate(ctx, name)
	if err != nil {
		return 0, err
	}
	info, err := os.Lstat(at)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a plain file: %w", at, fs.ErrNotExist)
	}
	return info.Size(), nil
}

func (f *folder) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	at, err := f.locate(ctx, name)
	if err != nil {
		return err
	}
	if path.Dir(name) == SegmentFolder {
		// Every other folder has a reader, whose listings sweep it.
		f.sweepSegments.Do(func() { _, _ = f.ListPrefix(ctx, SegmentFolder, tempPrefix) })
	}
	temp, err := f.createTemp(path.Dir(name))
	if err != nil {
		return fmt.Errorf("put %s: %w", name, err)
	}
	if err := f.writeAndRename(ctx, temp, at, size, content); err != nil {
		_ = os.Remove(temp.Name())
		return fmt.Errorf("put %s: %w", name, err)
	}
	return f.flushFolderOf(at)
}

// writeAndRename fills and closes a temporary file, and then moves it to the path at.
func (f *folder) writeAndRename(ctx context.Context, temp *os.File, at string, size int64, content io.Reader) error {
	writeErr := f.write(temp, size, content)
	if err := errors.Join(writeErr, temp.Close()); err != nil {
		return err
	}
	return fault.Around(ctx, "mailbox put", func() error { return os.Rename(temp.Name(), at) })
}

func (f *folder) write(file *os.File, size int64, content io.Reader) error {
	if err := copyExactly(file, size, content); err != nil {
		return err
	}
	if !f.durable {
		return nil
	}
	return file.Sync()
}

// flushFolderOf makes a new, renamed or removed name durable, if the folder asks for that.
func (f *folder) flushFolderOf(at string) error {
	if !f.durable {
		return nil
	}
	return disk.FlushFolder(filepath.Dir(at))
}

// copyExactly copies exactly size bytes of content to a file.
func copyExactly(file io.Writer, size int64, content io.Reader) error {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	// The struct hides the file's ReadFrom, which would make its own buffer.
	n, err := io.CopyBuffer(struct{ io.Writer }{file}, io.LimitReader(content, size), buffer[:])
	if err != nil {
		return err
	}
	if n < size {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (f *folder) createTemp(folder string) (*os.File, error) {
	at := filepath.Join(f.root, folder, fmt.Sprintf("%s%016x", tempPrefix, rand.Uint64()))
	file, err := disk.Create(at, f.root)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := f.mkdir(folder); err != nil {
		return nil, err
	}
	return disk.Create(at, f.root)
}

// mkdir makes a folder and its parents. It never makes the root: that would hide the absence of a stick.
func (f *folder) mkdir(folder string) error {
	if folder == "." {
		return f.checkRoot()
	}
	if err := f.mkdir(path.Dir(folder)); err != nil {
		return err
	}
	if err := disk.Mkdir(f.path(folder), f.root); err != nil {
		return err
	}
	return f.flushFolderOf(f.path(folder))
}

func (f *folder) Remove(ctx context.Context, name string) error {
	at, err := f.locate(ctx, name)
	if err != nil {
		return err
	}
	return fault.Around(ctx, "mailbox remove", func() error {
		err := os.Remove(at)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		return f.flushFolderOf(at)
	})
}
