//go:build darwin || freebsd

package disk

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// NetworkKind returns the kind of network disk that a file is on, or "" for a local one.
func NetworkKind(path string) (string, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return "", &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Flags&unix.MNT_LOCAL != 0 {
		return "", nil
	}
	return unix.ByteSliceToString(stat.Fstypename[:]), nil
}
