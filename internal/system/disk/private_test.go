package disk_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/system/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPrivateFileIsClosedToOthers(t *testing.T) {
	dir := t.TempDir()
	private, shared := filepath.Join(dir, "private"), filepath.Join(dir, "shared")
	file, err := disk.OpenPrivate(private, os.O_WRONLY|os.O_EXCL)
	must(t, err)
	_, err = file.WriteString("key")
	must(t, errors.Join(err, file.Close()))
	must(t, os.WriteFile(shared, nil, 0o600))
	letEveryoneRead(t, shared)

	for model, want := range map[string]bool{private: false, shared: true} {
		beside, err := disk.Create(model+"-beside", model)
		must(t, err)
		must(t, beside.Close())
		for _, path := range []string{model, beside.Name()} {
			if got := disk.IsOpenToOthers(path); got != want {
				t.Errorf("%s is open to others: %v", path, got)
			}
		}
	}
	if content, _ := os.ReadFile(private); string(content) != "key" {
		t.Errorf("the owner reads %q", content)
	}
	must(t, disk.MakePrivate(shared))
	if disk.IsOpenToOthers(shared) {
		t.Error("a file that was made private is open to others")
	}
}

func TestOpenPrivateKeepsToItsFlags(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	if _, err := disk.OpenPrivate(path, os.O_WRONLY|os.O_EXCL); !errors.Is(err, fs.ErrExist) {
		t.Errorf("making it again gave %v", err)
	}
	file, err := disk.OpenPrivate(path, os.O_WRONLY|os.O_TRUNC)
	must(t, err)
	must(t, file.Close())
	if content, _ := os.ReadFile(path); len(content) > 0 {
		t.Errorf("the file still has %q", content)
	}
	if _, err := disk.OpenPrivate(filepath.Join(path+"-absent", "file"), os.O_WRONLY); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
}
