package demo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A file called markerName is in every folder that the demo has made its own.
const (
	markerName = ".satchel-demo"
	markerText = "`satchel demo` made this folder, and replaces its own files when it runs again.\n"
)

// prepareFolder makes dir ready for the demo. From an earlier demo's folder it removes only what that demo wrote.
func prepareFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("%w; name another folder for the demo", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	marker := filepath.Join(dir, markerName)
	if _, err := os.Stat(marker); errors.Is(err, fs.ErrNotExist) && len(entries) > 0 {
		return fmt.Errorf("%s has files in it, and is not an earlier demo; name a new or empty folder", dir)
	}
	own := []string{configName, "mailbox", shopName + "/" + configName, shopName + "/mailbox"}
	for _, site := range slices.Concat([]string{hubSite, shopSite}, reps, tills) {
		for _, suffix := range []string{"", "-wal", "-shm", "-journal", "-inbox"} {
			own = append(own, site+".db"+suffix)
		}
	}
	for _, name := range own {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("clear the earlier demo: %w", err)
		}
	}
	return os.WriteFile(marker, []byte(markerText), 0o666)
}
