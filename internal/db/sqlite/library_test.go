package sqlite

import (
	"strings"
	"testing"

	"github.com/mattn/go-sqlite3"
)

func TestALibraryThatIsTooOldIsRefused(t *testing.T) {
	name, number, _ := sqlite3.Version()
	if err := checkLibrary("a hub", number); err != nil {
		t.Errorf("the oldest version that fits is refused: %v", err)
	}
	want := "runs on SQLite " + name + ", and a hub needs 3.999.5 or later"
	if err := checkLibrary("a hub", 3_999_005); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q in it", err, want)
	}
}
