package demo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// marker is in every folder that the demo has made its own.
const marker = ".satchel-demo"

// claim makes dir ready. Of an earlier demo it removes only what the demo wrote.
func claim(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("%w; name another folder for the demo", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, marker)); errors.Is(err, fs.ErrNotExist) && len(entries) > 0 {
		return fmt.Errorf("%s has files in it, and is not an earlier demo; name a new or empty folder", dir)
	}
	own := []string{configName, "mailbox"}
	for _, site := range append([]string{hubSite}, reps...) {
		for _, suffix := range []string{"", "-wal", "-shm", "-journal", "-inbox"} {
			own = append(own, site+".db"+suffix)
		}
	}
	for _, name := range own {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("clear the earlier demo: %w", err)
		}
	}
	return os.WriteFile(filepath.Join(dir, marker), []byte("`satchel demo` made this folder, and replaces its own files when it runs again.\n"), 0o666)
}
