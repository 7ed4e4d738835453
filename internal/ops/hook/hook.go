// Package hook runs a user's command before or after a step. Start with Run, in hook.go.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Run passes command to the platform's shell and waits for it. An empty command does nothing.
//
// Values reach the command only through env, which adds to the process's environment, so the shell
// never reads one as code. Its standard output and standard error go to out, which may be nil.
// The command may leave a program running, as a dialler does. If ctx ends before the command does,
// the command is killed.
func Run(ctx context.Context, command string, env map[string]string, out io.Writer) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	cmd := shellCommand(ctx, command)
	cmd.Env = os.Environ()
	for name, value := range env {
		// No environment can hold a NUL, and an error's text might.
		cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value, "\x00", ""))
	}
	cmd.Stdout, cmd.Stderr = out, out
	// A program that the command leaves running holds the output open, so the wait for the output is bounded.
	cmd.WaitDelay = 250 * time.Millisecond
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("command %q: %w", command, err)
}
