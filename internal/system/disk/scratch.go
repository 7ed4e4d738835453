package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Scratch is a private folder that lasts until Remove, or if its process is killed, until the
// next one is made in the same place.
type Scratch struct {
	Path string
	lock *flock.Flock
}

// scratchLock names the file in a Scratch that its process keeps locked.
const scratchLock = "in-use"

// NewScratch makes a Scratch in a folder, with a name that starts with prefix.
func NewScratch(folder, prefix string) (*Scratch, error) {
	removeAbandoned(folder, prefix)
	path, err := os.MkdirTemp(folder, prefix+"*")
	if err != nil {
		return nil, err
	}
	s := &Scratch{Path: path, lock: flock.New(filepath.Join(path, scratchLock))}
	if err := s.lock.Lock(); err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// removeAbandoned removes the folders of processes that have ended.
// It ignores failures, since some folders may be another user's.
func removeAbandoned(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		// A folder with no more than its lock is only being made.
		if files, _ := os.ReadDir(path); len(files) < 2 {
			continue
		}
		s := &Scratch{Path: path, lock: flock.New(filepath.Join(path, scratchLock), flock.SetFlag(os.O_RDONLY))}
		free, _ := s.lock.TryLock()
		if free {
			_ = s.Remove()
		}
	}
}

// Remove removes the folder and all in it.
func (s *Scratch) Remove() error {
	unlockErr := s.lock.Close()
	return errors.Join(unlockErr, os.RemoveAll(s.Path))
}
