//go:build unix

package hook

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestFactsStayText(t *testing.T) {
	const fact = `$(echo no); "a" 'b' *`
	t.Setenv("INHERITED", "yes")
	t.Setenv("FACT", "old")
	var out strings.Builder
	env := map[string]string{"FACT": fact + "\x00"}
	err := Run(t.Context(), `printf %s "$FACT"; printf " $INHERITED" >&2`, env, &out)
	if err != nil || out.String() != fact+" yes" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestFailureNamesTheCommand(t *testing.T) {
	if err := Run(t.Context(), "exit 3", nil, nil); err == nil || err.Error() != `command "exit 3": exit status 3` {
		t.Error(err)
	}
}

func TestADiallerMayStayBehind(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), "sleep 600 & printf $!", nil, &out); err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(out.String())
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("process %q was not running", out.String())
	}
}

func TestCancellingEndsChildrenToo(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1))
		cancel()
	}()
	err = Run(ctx, "(printf x; sleep 20; echo survived) & wait", nil, w)
	w.Close()
	if rest, _ := io.ReadAll(r); !errors.Is(err, context.Canceled) || len(rest) > 0 {
		t.Errorf("got %v, then %q", err, rest)
	}
}
