//go:build unix

package hubdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/db/engine"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holdLock is the other process. It says when it is ready, and writes once its input ends.
func holdLock(t *testing.T, path string, writing bool) {
	db, err := Open(path, nil)
	noError(t, err)
	_, err = db.LockExclusive(t.Context())
	noError(t, err)
	if writing {
		_, err = db.Begin(t.Context(), engine.ReadWrite)
		noError(t, err)
	}
	fmt.Println("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
	_, err = db.Begin(t.Context(), engine.ReadWrite)
	fmt.Println(err)
}

func TestAFrozenHolderLosesTheLock(t *testing.T) {
	defer func(was time.Duration) { leaseTerm = was }(leaseTerm)
	leaseTerm = 500 * time.Millisecond
	if path := os.Getenv("HOLD"); path != "" {
		holdLock(t, path, os.Getenv("WRITING") == "true")
		return
	}
	for _, writing := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "hub.db")
		noError(t, os.WriteFile(path, nil, 0o600))
		holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		holder.Env = append(os.Environ(), "HOLD="+path, fmt.Sprint("WRITING=", writing))
		input, err := holder.StdinPipe()
		noError(t, err)
		output, err := holder.StdoutPipe()
		noError(t, err)
		noError(t, holder.Start())
		t.Cleanup(func() { _ = holder.Wait() }) // the test's context has killed it
		lines := bufio.NewScanner(output)
		lines.Scan()
		db, err := Open(path, nil)
		noError(t, err)
		defer db.Close()

		patient, cancel := context.WithTimeout(t.Context(), 2*leaseTerm)
		defer cancel()
		if _, err := db.LockExclusive(patient); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a holder that is only slow must keep the lock: %v", err)
		}
		noError(t, holder.Process.Signal(syscall.SIGSTOP))
		release, err := db.LockExclusive(t.Context())
		if writing {
			if !strings.Contains(fmt.Sprint(err), fmt.Sprint("process ", holder.Process.Pid, " has it")) {
				t.Errorf("the error is %v", err)
			}
			continue
		}
		noError(t, err)
		release()
		noError(t, holder.Process.Signal(syscall.SIGCONT))
		noError(t, input.Close())
		lines.Scan()
		if !strings.Contains(lines.Text(), "another process has taken the hub's lock") {
			t.Errorf("the woken holder says %q", lines.Text())
		}
	}
}
