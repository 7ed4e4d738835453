package disk

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// NetworkKind returns the kind of network disk that a file is on, or "" for a local one.
// The path is absolute.
func NetworkKind(path string) (string, error) {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	if err != nil {
		return "", err
	}
	if windows.GetDriveType(root) != windows.DRIVE_REMOTE {
		return "", nil
	}
	return "a share", nil
}
