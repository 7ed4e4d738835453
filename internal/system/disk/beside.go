package disk

import (
	"errors"
	"io/fs"
	"os"
)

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
	_, err = file.Write(content)
	return errors.Join(err, file.Truncate(int64(len(content))), file.Close())
}
