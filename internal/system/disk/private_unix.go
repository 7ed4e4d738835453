//go:build unix

package disk

import "os"

// OpenPrivate opens a file with those flags. If there is none, it makes one that only this user can open.
func OpenPrivate(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|os.O_CREATE, 0o600)
}

// MakePrivate closes a file that exists to other accounts, as if OpenPrivate had made it.
func MakePrivate(path string) error { return os.Chmod(path, 0o600) }

// IsOpenToOthers reports whether the permissions of a file let other accounts use it.
func IsOpenToOthers(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o077 != 0
}

// MakePrivateCommand is the command with which a file's owner closes it to others.
const MakePrivateCommand = "chmod 600"

// CopyAccessList has nothing to do, since a file's mode says who may open it.
func CopyAccessList(_, _ string) {}
