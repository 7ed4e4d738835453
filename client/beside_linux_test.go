//go:build !libsqlite3

package client_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/testing/fleettest"
	"github.com/satchel/satchel/internal/testing/oldtest"
)

// With POSIX locks, the copy that closes first deletes the WAL under the other.
func TestNoCommitIsLostBesideAnotherCopyOfSQLite(t *testing.T) {
	f, n := shop(t)
	other := oldtest.OpenLibrary(t, f.Node("a").Address)
	f.Must(other.Try(visit))
	mustSync(f, n, client.SyncOptions{})
	f.Must(n.Close())
	for range 3 { // each opens and closes the file, which must leave the other's locks alone
		f.Must(other.Try(visit))
		f.Sync("a")
	}
	f.Node("a").Expect("SELECT count(*) FROM visit WHERE note = 'new'", "4")
	if count := countDescriptors(f, f.Node("a").Address); count != 2 {
		t.Fatalf("the two copies have %d descriptors for the file", count)
	}

	n = f.Client("a")
	mustExec(f, n, visit)
	other.Close()
	mustExec(f, n, visit)
	f.Must(oldtest.OpenLibrary(t, f.Node("a").Address).Try(visit))
	f.Must(n.Close())
	f.Settle(1)
	f.HQ.Expect("SELECT count(*) FROM visit WHERE note = 'new'", "7")
}

func TestTwoCopiesOfSQLiteWriteInTurn(t *testing.T) {
	f, n := shop(t)
	other := oldtest.OpenLibrary(t, f.Node("a").Address)
	tx, err := n.DB().Begin()
	f.Must(err)
	expectText(t, other.Try(visit), "locked")
	f.Must(tx.Commit())
	f.Must(other.Try(visit))
	other.Close()
	f.Must(n.Close())
	if count := countDescriptors(f, f.Node("a").Address); count != 0 {
		t.Fatalf("%d descriptors are left", count)
	}
}

func countDescriptors(f *fleettest.Fleet, path string) (count int) {
	links, err := filepath.Glob("/proc/self/fd/*")
	f.Must(err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasSuffix(target, path) {
			count++
		}
	}
	return count
}
