package mailbox_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/line/mailbox"
)

func folder(t *testing.T, dir string) mailbox.Mailbox {
	t.Helper()
	box, err := mailbox.Folder(dir)
	must(t, err)
	return box
}

func TestAMissingFolderIsNeverMade(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "stick")
	_, err := mailbox.Folder(dir)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "connect the drive") {
		t.Errorf("Folder: %v", err)
	}
	must(t, os.Mkdir(dir, 0o700))
	box := folder(t, dir)
	must(t, os.Remove(dir))
	_, listErr := box.List(t.Context(), "up")
	putErr := box.Put(t.Context(), "down/a/x", 1, strings.NewReader("x"))
	if !errors.Is(listErr, mailbox.ErrUnreachable) || !errors.Is(putErr, mailbox.ErrUnreachable) {
		t.Errorf("with the stick pulled out, List: %v; Put: %v", listErr, putErr)
	}
}

func TestTempFilesAreHiddenAndStaleOnesSwept(t *testing.T) {
	dir := t.TempDir()
	box := folder(t, dir)
	for _, sub := range []string{"up", "segments"} {
		must(t, os.Mkdir(filepath.Join(dir, sub), 0o700))
		for _, name := range []string{".satchel-fresh", ".satchel-stale", ".DS_Store"} {
			must(t, os.WriteFile(filepath.Join(dir, sub, name), nil, 0o600))
			if name != ".satchel-fresh" {
				must(t, os.Chtimes(filepath.Join(dir, sub, name), time.Time{}, time.Now().Add(-48*time.Hour)))
			}
		}
	}
	if got := names(t, box, "up", ""); got != nil {
		t.Errorf("listed %v", got)
	}
	put(t, box, "segments/a", "x")
	if box.Put(t.Context(), "up/short", 2, strings.NewReader("x")) == nil {
		t.Error("put one byte of two")
	}
	left, err := fs.Glob(os.DirFS(dir), "*/.*")
	got := fmt.Sprint(left)
	if err != nil || got != "[segments/.DS_Store segments/.satchel-fresh up/.DS_Store up/.satchel-fresh]" {
		t.Errorf("left %s, %v", got, err)
	}
}

func TestContentsAreSharedAsTheRootIs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	for root, want := range map[fs.FileMode]string{
		0o777 | fs.ModeSticky: "drwxrwxrwx -rw-rw-rw-", // the hub must be able to remove a node's file
		0o770:                 "drwxrwx--- -rw-rw----",
		0o700:                 "drwx------ -rw-------",
	} {
		dir := t.TempDir()
		must(t, os.Chmod(dir, root))
		put(t, folder(t, dir), "down/a/x", "x")
		sub, err := os.Stat(filepath.Join(dir, "down/a"))
		must(t, err)
		file, err := os.Stat(filepath.Join(dir, "down/a/x"))
		must(t, err)
		if got := fmt.Sprint(sub.Mode(), file.Mode()); got != want {
			t.Errorf("under %v: %s, want %s", root, got, want)
		}
	}
}

func BenchmarkFolderPut(b *testing.B) {
	box, err := mailbox.Folder(b.TempDir())
	content := strings.Repeat("x", 500)
	for i := 0; err == nil && b.Loop(); i++ {
		err = box.Put(b.Context(), fmt.Sprintf("down/%d/%d", i%2000, i), 500, strings.NewReader(content))
	}
	if err != nil {
		b.Fatal(err)
	}
}
