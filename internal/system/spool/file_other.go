//go:build !windows

package spool

import "os"

// createTemporary makes a private file that lasts only while it is open.
func createTemporary() (*os.File, error) {
	file, err := os.CreateTemp("", "satchel-spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // the file serves all the same
	return file, nil
}
