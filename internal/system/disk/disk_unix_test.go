//go:build unix

package disk_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/system/disk"
)

func letEveryoneRead(t *testing.T, path string) {
	t.Helper()
	must(t, os.Chmod(path, 0o644))
}

func TestWhatIsMadeBesideADatabaseIsItsOwners(t *testing.T) {
	dir := t.TempDir()
	database := filepath.Join(dir, "site.db")
	must(t, os.WriteFile(database, nil, 0o600))
	must(t, os.Chmod(database, 0o660))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4321
		must(t, errors.Join(os.Chown(database, owner, owner), os.Chown(dir, owner, owner)))
	}
	defer syscall.Umask(syscall.Umask(0o077))

	unlock, err := disk.Lock(t.Context(), database+"-lock", database)
	must(t, err)
	unlock()
	must(t, disk.Mkdir(database+"-inbox", database))
	must(t, disk.MkdirAll(filepath.Join(dir, "far", "mailbox")))
	for name, want := range map[string]fs.FileMode{
		"site.db-lock": 0o660, "site.db-inbox": 0o770, "far/mailbox": 0o700,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode().Perm() != want || uid != owner {
			t.Errorf("%s has the mode %v and the owner %d", name, info.Mode(), uid)
		}
	}
}

func TestALockHasOneHolder(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "lock")
	unlock, err := disk.Lock(t.Context(), path, dir)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := disk.Lock(ctx, path, dir); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second holder got %v", err)
	}
	unlock()
	unlock, err = disk.Lock(t.Context(), path, dir)
	must(t, err)
	unlock()
}
