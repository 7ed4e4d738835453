// Package exttest builds the SQLite extension for tests.
package exttest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/system/disk"
)

// Library returns the path of the extension, built from this checkout. The test programs of all packages
// share one file, which Go links again only if a source has changed.
func Library(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD", "GOCACHE").Output()
	if err != nil {
		return "", err
	}
	module, cache, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	folder := filepath.Join(cache, "satchel-extension", fmt.Sprintf("%.8x", sha256.Sum256([]byte(module))))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	unlock, err := disk.Lock(context.Background(), filepath.Join(folder, "lock"), module)
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(folder, "satchel.so")
	script := filepath.Join(filepath.Dir(module), "cmd", "extension", "build")
	if output, err := exec.Command(script, path).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return path, nil
})
