//go:build unix

package main

import "syscall"

// flush writes out what the set-up left in the cache, so that no measured fsync pays for it.
func flush() { syscall.Sync() }
