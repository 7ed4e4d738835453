package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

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
	if !like.IsDir() { // a folder hands its list down by itself
		CopyAccessList(path, model)
	}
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
	return giveToOwnerOfParent(path)
}

func giveToOwnerOfParent(path string) error {
	like, err := os.Stat(filepath.Dir(path))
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

// Open opens the file at path with those flags. If there is none, it first makes one as Create does.
func Open(path, model string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|noFollow, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := createIfMissing(path, model); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag|noFollow, 0)
}

// createIfMissing makes an empty file as Create does, unless there is one.
func createIfMissing(path, model string) error {
	file, err := Create(path, model)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// Overwrite gives a file new content in place, and does not flush it. It suits a file
// whose readers can do without it, since they may find a mix of old and new.
func Overwrite(path, model string, content []byte) error {
	file, err := Open(path, model, os.O_WRONLY)
	if err != nil {
		return err
	}
	_, writeErr := file.Write(content)
	truncateErr := file.Truncate(int64(len(content)))
	return errors.Join(writeErr, truncateErr, file.Close())
}
