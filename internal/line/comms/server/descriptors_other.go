//go:build !unix

package server

import "math"

// descriptors returns how many files the process may have open.
func descriptors() int { return math.MaxInt32 }
