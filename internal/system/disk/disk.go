// Package disk is what Satchel asks of the file system beyond package os: locks, owners,
// flushing, and whether a disk is on the network.
//
// create.go makes files that a database's users can share. private_unix.go and private_windows.go make
// files for secrets. lock.go and lease.go keep processes apart.
package disk

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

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
	err = file.Sync()
	return errors.Join(err, file.Close())
}
