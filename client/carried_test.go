package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/testing/fleettest"
)

func TestRenamedFilesOnAStickAreTaken(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, fleettest.SQLite, "CREATE TABLE page (name TEXT PRIMARY KEY, scan BLOB)",
		"tables: {page: {send: all}}")
	a, stick := f.Add("a"), t.TempDir()
	f.Add("b")
	var warnings []string
	n, err := client.Open(a.Address, client.Options{Warn: func(err error) { warnings = append(warnings, err.Error()) }})
	f.Must(err)
	defer n.Close()
	sync := func() {
		_, err := n.Sync(t.Context(), client.SyncOptions{Via: stick})
		f.Must(err)
	}
	rename := func(folder string) {
		paths, err := filepath.Glob(filepath.Join(stick, folder, "*"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s holds nothing: %v", folder, err)
		}
		for i, path := range paths {
			f.Must(os.Rename(path, filepath.Join(stick, folder, fmt.Sprintf("COPY~%d.SAT", i))))
		}
		f.Must(os.WriteFile(filepath.Join(stick, folder, "holiday.jpg"), []byte("sand"), 0o600))
	}

	a.Write("INSERT INTO page VALUES ('from a', NULL)")
	f.HQ.Write("INSERT INTO page VALUES ('from the hub', randomblob(500000))")
	sync()
	rename("up")
	_, err = f.Hub.Cycle(t.Context(), office.CycleOptions{Via: stick})
	f.Must(err)
	f.HQ.Expect("SELECT count(*) FROM page", "2")
	rename("down/a")
	rename("segments")
	sync()
	a.Expect("SELECT count(*) FROM page", "2")

	for _, said := range [][]string{f.Warnings(), warnings} {
		for _, warning := range said {
			if !strings.Contains(warning, "holiday.jpg is passed over") {
				t.Errorf("there is the warning %q", warning)
			}
		}
		if len(said) == 0 {
			t.Error("a stranger's file was passed over in silence")
		}
	}
}
