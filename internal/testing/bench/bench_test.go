package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/pgtest"
)

// TestTinyRun has every figure and scenario check its own outcome. It judges no time.
func TestTinyRun(t *testing.T) {
	satchel, err := (&bench{ctx: t.Context(), root: t.TempDir()}).build("cmd/satchel")
	if err != nil {
		t.Fatal(err)
	}
	measure := func(t *testing.T, rows int, args ...string) {
		scratch := t.TempDir()
		t.Setenv("TMPDIR", scratch)
		var out strings.Builder
		args = append([]string{"-satchel", satchel, "-reps", "2", "-scale", "0.002"}, args...)
		err := run(t.Context(), args, &out, t.Output())
		if errors.Is(err, errNoPeer) && os.Getenv("SATCHEL_TEST_ALL") == "" {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(out.String(), "\n| `"); got != rows {
			t.Errorf("the table has %d rows, want %d:\n%s", got, rows, &out)
		}
		if left, _ := filepath.Glob(filepath.Join(scratch, "satchel-*")); len(left) > 0 {
			t.Errorf("the run left %s behind", left)
		}
	}
	t.Run("alone", func(t *testing.T) { measure(t, 7, "idle", "capture", "large", "huge", "bulk") })
	t.Run("heal", func(t *testing.T) { measure(t, 1, "heal") })
	t.Run("absence", func(t *testing.T) { measure(t, 1, "absence") })
	t.Run("branches", func(t *testing.T) { measure(t, 6, "branch", "chain") })
	t.Run("beside the peer", func(t *testing.T) { measure(t, 6, "upload", "line", "cycle", "extract") })
	t.Run("beside an application", func(t *testing.T) { measure(t, 8, "locks") })
	t.Run("wide", func(t *testing.T) { measure(t, len(allScenarios)-1, "-wide", "-interfaces", "command") })
	t.Run("every interface", func(t *testing.T) {
		measure(t, 2, "-wide", "-interfaces", "api,http", "rejects", "migrate")
	})
	t.Run("served", func(t *testing.T) {
		measure(t, 2, "live")
		measure(t, 4, "-wide", "-interfaces", "http", "join", "adopt", "console", "week")
	})
	t.Run("postgres", func(t *testing.T) {
		measure(t, 1, "-wide", "-interfaces", "api", "-engines", "postgres", "-postgres", pgtest.Start(t), "keys")
	})
}

func TestWorkloadFollowsItsSeed(t *testing.T) {
	if !slices.Equal(history(1, 2), history(1, 2)) || slices.Equal(history(1, 2), history(2, 2)) {
		t.Error("the rows must depend on the seed, and on nothing else")
	}
}

func TestWrongRowsFailTheRun(t *testing.T) {
	b := &bench{ctx: t.Context(), root: t.TempDir()}
	err := b.withFleet(onSQLite, func(f *fleet) {
		f.hub.write(catalogueSchema, fill("product", 3, "i, 'Tea', 100"))
		f.node("ana").write(catalogueSchema, fill("product", 3, "i, 'Tea', 100 + i / 3"))
		f.expectAll("ana", "product")
	})
	if err == nil || !strings.Contains(err.Error(), "are not the hub's") {
		t.Errorf("one wrong price gave the error %v", err)
	}
}
