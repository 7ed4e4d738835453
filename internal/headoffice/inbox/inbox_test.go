package inbox

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/line/mailbox"
	"github.com/satchel/satchel/txfile"
)

// listed returns files from words such as "ana:2", for file 2 of the node ana. File 0 is the node's note.
func listed(t *testing.T, words string) (files []*file) {
	t.Helper()
	for word := range strings.FieldsSeq(words) {
		f := &file{from: txfile.Address{Incarnation: 1, Direction: txfile.Up}}
		if _, err := fmt.Sscan(strings.Replace(word, ":", " ", 1), &f.from.Node, &f.position.Number); err != nil {
			t.Fatal(err)
		}
		f.entry.Name = mailbox.Name(f.from, f.position)
		files = append(files, f)
	}
	return files
}

// show reverses listed.
func show(files []*file) string {
	var words []string
	for _, f := range files {
		words = append(words, fmt.Sprint(f.from.Node, ":", f.position.Number))
	}
	return strings.Join(words, " ")
}

func TestFilesAreSortedIntoChains(t *testing.T) {
	files := listed(t, "b:1 a:0 a:10 c:0 a:9")
	sortIntoChains(files)
	if got, want := show(files), "a:9 a:10 a:0 b:1 c:0"; got != want {
		t.Errorf("the order is %s, want %s", got, want)
	}
	ends := slices.DeleteFunc(files, func(f *file) bool { return !f.endsChain })
	if got, want := show(ends), "a:10 a:0 b:1 c:0"; got != want {
		t.Errorf("the chains end at %s, want %s", got, want)
	}
}

func TestSplitKeepsANodesFilesTogether(t *testing.T) {
	for _, c := range []struct {
		files string
		count int
		want  string
	}{
		{"", 2, ""},
		{"a:1 b:1", 0, "a:1 b:1"},
		{"a:1 b:1 c:1 d:1", 2, "a:1 b:1 | c:1 d:1"},
		{"a:1 a:2 a:3 b:1", 2, "a:1 a:2 a:3 | b:1"},
		{"a:1 a:2 a:3 a:4", 4, "a:1 a:2 a:3 a:4"},
		{"a:1 b:1", 5, "a:1 | b:1"},
	} {
		var shares []string
		for _, share := range splitByNode(listed(t, c.files), c.count) {
			shares = append(shares, show(share))
		}
		if got := strings.Join(shares, " | "); got != c.want {
			t.Errorf("%q in %d shares gives %q, want %q", c.files, c.count, got, c.want)
		}
	}
}
