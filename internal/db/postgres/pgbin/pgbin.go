// Package pgbin finds PostgreSQL's own programs.
package pgbin

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// Find returns the path of a program on PATH, or else the newest in Debian's
// folders, which are not on it.
func Find(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program) // only a bad pattern fails
	if len(paths) == 0 {
		return "", fmt.Errorf("PostgreSQL's program %s is not on PATH: install it", program)
	}
	// The paths differ only in the version, so a longer one is a newer one.
	byVersion := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	return slices.MaxFunc(paths, byVersion), nil
}
