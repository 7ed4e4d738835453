// Package disk is what Satchel asks of the file system beyond package os: locks, owners,
// flushing, and whether a disk is on the network.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// lockPoll is how often a process asks for a lock that another one holds.
const lockPoll = 5 * time.Millisecond

// Lock waits for the lock of the empty file at path. If it has to make that file, whoever can
// open the file at model can open this one too, whatever user and umask it runs under.
func Lock(ctx context.Context, path, model string) (unlock func(), err error) {
	lock, err := lockFile(ctx, path, model)
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil // the lock ends with the process in any case
}

func lockFile(ctx context.Context, path, model string) (*flock.Flock, error) {
	if err := createIfMissing(path, model); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	_, err := lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; another user made that file, so remove it while Satchel is not running", err)
	}
	return lock, err
}

// Create makes a new file with the permissions of the one at model and, where the system lets
// this process give them, its owner and group. SQLite does the same with its journals.
func Create(path, model string) (*os.File, error) {
	like, err := os.Stat(model)
	if err != nil {
		return nil, err
	}
	mode := like.Mode().Perm()&0o666 | 0o600
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	copyOwnerAndMode(file, like, mode)
	return file, nil
}

// Mkdir is Create for a folder. It does nothing if the folder is there.
func Mkdir(path, model string) error {
	like, err := os.Stat(model)
	if err != nil {
		return err
	}
	mode := like.Mode() & (fs.ModePerm | fs.ModeSetgid)
	if !like.IsDir() {
		mode = mode.Perm() | mode&0o444>>2 | 0o700 // who may read may also enter
	}
	err = os.Mkdir(path, mode.Perm())
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	folder, err := os.OpenFile(path, os.O_RDONLY|noFollow, 0)
	if err != nil {
		return err
	}
	copyOwnerAndMode(folder, like, mode)
	return folder.Close()
}

// MkdirAll is os.MkdirAll, but what root makes belongs to the owner of the folder that it is in.
func MkdirAll(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(path)
	if parent != path {
		if err := MkdirAll(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return os.MkdirAll(path, 0o777) // it fails unless another process has just made the folder
	}
	if err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return nil
	}
	like, err := os.Stat(parent)
	if err != nil {
		return err
	}
	folder, err := os.OpenFile(path, os.O_RDONLY|noFollow, 0)
	if err != nil {
		return err
	}
	giveToOwnerOf(folder, like)
	return folder.Close()
}

// copyOwnerAndMode copies an owner and sets a mode. It ignores failures:
// FAT has neither owners nor modes, and only root gives files away.
func copyOwnerAndMode(file *os.File, like fs.FileInfo, mode fs.FileMode) {
	giveToOwnerOf(file, like)
	_ = file.Chmod(mode)
}

// Flush waits until the content of a file is on its disk.
func Flush(path string) error { return flush(path, os.O_RDWR) }

// FlushFolder waits until the names in a folder are on its disk. Windows has no such call.
func FlushFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	err := flush(path, os.O_RDONLY)
	if errors.Is(err, syscall.EINVAL) { // nor have some network disks
		return nil
	}
	return err
}

func flush(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
