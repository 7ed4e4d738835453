//go:build !linux && !darwin && !freebsd && !windows

package disk

// NetworkKind takes every disk for a local one, on a system whose answer Satchel cannot read.
func NetworkKind(string) (string, error) { return "", nil }
