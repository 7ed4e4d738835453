// Package hook runs a user's command before or after a step.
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

// Run passes command to the platform's shell and waits for it. Facts reach it
// only through env, which adds to the process's environment, so none is ever
// read as a command. Both of its outputs go to out, which may be nil. An empty
// command does nothing. The command may leave a program running, as a dialler
// does; if ctx ends first, it is killed.
func Run(ctx context.Context, command string, env map[string]string, out io.Writer) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	cmd := shell(ctx, command)
	cmd.Env = os.Environ()
	for name, value := range env {
		// No environment can hold a NUL, and an error's text might.
		cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value, "\x00", ""))
	}
	cmd.Stdout, cmd.Stderr = out, out
	cmd.WaitDelay = 250 * time.Millisecond // what it left running holds the output open
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("command %q: %w", command, err)
}
