package mailbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/internal/line/mailbox/s3"
	"github.com/satchel/satchel/internal/system/fault"
	"github.com/satchel/satchel/internal/testing/s3test"
)

func TestFolderConforms(t *testing.T) { conform(t, folder(t, t.TempDir())) }

func TestS3Conforms(t *testing.T) {
	box, err := s3.Open(t.Context(), s3test.Start(t))
	must(t, err)
	conform(t, box)
}

func conform(t *testing.T, box mailbox.Mailbox) {
	for _, rule := range []struct {
		name  string
		check func(*testing.T, mailbox.Mailbox)
	}{
		{"files", storesFiles}, {"absence", reportsAbsence}, {"listing", listsOneFolder},
		{"pages", listsManyFiles}, {"short content", storesNoPart}, {"large file", streamsLargeFiles},
		{"names", keepsNamesInside}, {"faults", namesFaultPoints}, {"cancelled", stopsWhenCancelled},
	} {
		t.Run(rule.name, func(t *testing.T) { rule.check(t, box) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, box mailbox.Mailbox, name, content string) {
	t.Helper()
	must(t, box.Put(t.Context(), name, int64(len(content)), strings.NewReader(content)))
}

func get(t *testing.T, box mailbox.Mailbox, name string, offset int64) string {
	t.Helper()
	content, err := box.Get(t.Context(), name, offset)
	must(t, err)
	defer content.Close()
	b, err := io.ReadAll(content)
	must(t, err)
	return string(b)
}

func names(t *testing.T, box mailbox.Mailbox, folder, prefix string) (names []string) {
	t.Helper()
	entries, err := box.ListPrefix(t.Context(), folder, prefix)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func storesFiles(t *testing.T, box mailbox.Mailbox) {
	const name = "down/Zoë+1@x/a~b.sat"
	for _, content := range []string{"", "the first", "second"} {
		put(t, box, name, content)
		for _, offset := range []int{0, len(content) / 2, len(content)} {
			if got := get(t, box, name, int64(offset)); got != content[offset:] {
				t.Errorf("%q from %d reads %q", content, offset, got)
			}
		}
		if size, err := box.Size(t.Context(), name); err != nil || size != int64(len(content)) {
			t.Errorf("%q has size %d, %v", content, size, err)
		}
	}
	entries, err := box.List(t.Context(), "down/Zoë+1@x")
	if err != nil || len(entries) != 1 || entries[0].Name != name || entries[0].Size != 6 ||
		time.Since(entries[0].Modified).Abs() > time.Hour {
		t.Errorf("listed %v, %v", entries, err)
	}
}

func reportsAbsence(t *testing.T, box mailbox.Mailbox) {
	put(t, box, "absent/a", "x")
	must(t, box.Remove(t.Context(), "absent/a"))
	must(t, box.Remove(t.Context(), "absent/a"))
	_, getErr := box.Get(t.Context(), "absent/a", 1)
	_, sizeErr := box.Size(t.Context(), "absent/a")
	if !errors.Is(getErr, fs.ErrNotExist) || !errors.Is(sizeErr, fs.ErrNotExist) {
		t.Errorf("Get: %v; Size: %v", getErr, sizeErr)
	}
	if got := append(names(t, box, "absent", ""), names(t, box, "never/made", "")...); got != nil {
		t.Errorf("listed %v", got)
	}
}

func listsOneFolder(t *testing.T, box mailbox.Mailbox) {
	for _, name := range []string{"list/b", "list/ab", "list/aa", "list/a-sub/x", "lister/a"} {
		put(t, box, name, "x")
	}
	if got := names(t, box, "list", ""); !slices.Equal(got, []string{"list/aa", "list/ab", "list/b"}) {
		t.Errorf("listed %v", got)
	}
	if got := names(t, box, "list", "a"); !slices.Equal(got, []string{"list/aa", "list/ab"}) {
		t.Errorf("listed %v by prefix", got)
	}
}

func listsManyFiles(t *testing.T, box mailbox.Mailbox) {
	want := make([]string, 1100) // S3 gives 1,000 a page
	var group errgroup.Group
	group.SetLimit(8)
	for i := range want {
		want[i] = fmt.Sprintf("many/%04d", i)
		group.Go(func() error { return box.Put(t.Context(), want[i], 1, strings.NewReader("x")) })
	}
	must(t, group.Wait())
	if got := names(t, box, "many", ""); !slices.Equal(got, want) {
		t.Errorf("listed %d of %d, or out of order", len(got), len(want))
	}
}

func storesNoPart(t *testing.T, box mailbox.Mailbox) {
	put(t, box, "short/a", "old")
	for _, size := range []int64{10, 1 << 20} {
		if box.Put(t.Context(), "short/a", size, bytes.NewReader(make([]byte, size-1))) == nil {
			t.Errorf("put %d bytes of %d", size-1, size)
		}
		if got := get(t, box, "short/a", 0); got != "old" {
			t.Errorf("a failed put left %d bytes", len(got))
		}
	}
}

func streamsLargeFiles(t *testing.T, box mailbox.Mailbox) {
	const size, tail = 40 << 20, 1000
	before := heap()
	var peak uint64
	random := rand.NewChaCha8([32]byte{})
	content := io.MultiReader(io.LimitReader(random, size-tail), probe(func() { peak = heap() }),
		strings.NewReader(strings.Repeat("z", tail+1)))
	must(t, box.Put(t.Context(), "large/a", size, content))
	if peak == 0 || peak > before+4<<20 {
		t.Errorf("the heap went from %d to %d bytes", before, peak)
	}
	if got := get(t, box, "large/a", size-tail); got != strings.Repeat("z", tail) {
		t.Errorf("the file ends in %q", got)
	}
}

func heap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// probe is an empty reader that calls itself when it is reached.
type probe func()

func (p probe) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func keepsNamesInside(t *testing.T, box mailbox.Mailbox) {
	for _, name := range []string{"", ".", "..", "../x", "up/../../x", "/x", "up//x", `up\..\x`, "c:x",
		"up/.satchel-1", "up/x\x00"} {
		_, listErr := box.List(t.Context(), name)
		_, getErr := box.Get(t.Context(), name, 0)
		_, sizeErr := box.Size(t.Context(), name)
		for _, err := range []error{listErr, getErr, sizeErr, box.Put(t.Context(), name, 1, strings.NewReader("x")),
			box.Remove(t.Context(), name)} {
			if !errors.Is(err, fs.ErrInvalid) {
				t.Errorf("%q: %v", name, err)
			}
		}
	}
}

func namesFaultPoints(t *testing.T, box mailbox.Mailbox) {
	full := errors.New("disk full")
	for _, step := range []struct {
		point string
		files int
	}{{"mailbox put:before", 0}, {"mailbox put:after", 1}, {"mailbox remove:before", 1}, {"mailbox remove:after", 0}} {
		ctx := fault.With(t.Context(), func(point string) error {
			if point == step.point {
				return full
			}
			return nil
		})
		err := putAndRemove(ctx, box, "faults/a")
		if got := names(t, box, "faults", ""); !errors.Is(err, full) || len(got) != step.files {
			t.Errorf("%s: %v, leaving %v", step.point, err, got)
		}
	}
}

func putAndRemove(ctx context.Context, box mailbox.Mailbox, name string) error {
	if err := box.Put(ctx, name, 1, strings.NewReader("x")); err != nil {
		return err
	}
	return box.Remove(ctx, name)
}

func stopsWhenCancelled(t *testing.T, box mailbox.Mailbox) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := box.List(ctx, "up"); !errors.Is(err, context.Canceled) {
		t.Errorf("List: %v", err)
	}
}
