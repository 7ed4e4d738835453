//go:build !linux && !darwin && !freebsd && !windows

package disk

// Network takes every disk for a local one, on a system whose answer Satchel cannot read.
func Network(string) (string, error) { return "", nil }
