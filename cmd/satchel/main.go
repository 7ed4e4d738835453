// Command satchel keeps a head-office database and many mostly offline SQLite
// databases in step. It holds flags, output and exit codes, and no logic.
//
// Each command stands in a file named for it, and calls register from init. Read command.go first,
// for how a command is described, and then hub_cycle.go as an example. dispatch.go parses the command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// ballast is never touched, and so takes no memory. A command makes much garbage
// and keeps little, and without it the collector would run every few megabytes.
var ballast = make([]byte, 96<<20)

// gcPercent is how much garbage may gather, beside the ballast and what is kept. Go's default of 100
// would double the memory of a large job.
const gcPercent = 25

func main() {
	defer runtime.KeepAlive(ballast)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	c := &invocation{ctx: ctx, stdout: &output{writer: os.Stdout}, stderr: os.Stderr}
	err := c.run(os.Args[1:])
	os.Exit(c.exit(err))
}

// run runs a command line, and fails if its output could not be written.
func (c *invocation) run(words []string) error {
	if err := dispatch(c, words); err != nil {
		return err
	}
	if c.stdout.err != nil {
		return fmt.Errorf("write the output: %w", c.stdout.err)
	}
	return nil
}

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	exitFound  = 3
	// exitRevoked tells a service manager that starting a watch again is of no use.
	exitRevoked = 4
)

// errFound ends a command whose check found something, or whose retry was
// rejected again. Alone it prints nothing: the command has said what it found.
var errFound = errors.New("found something")

// revokedError ends the watch of a node that has been revoked.
type revokedError struct{ error }

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports how a command ended, and returns its exit code.
func (c *invocation) exit(err error) int {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errFound):
		return exitFound
	case errors.As(err, new(usageError)):
		c.printError("", err)
		c.notef("\nUsage: %s\nRun `%s --help` for more.", c.command.usage(), c.command.fullName())
		return exitUsage
	case errors.As(err, new(revokedError)):
		c.printError("", err)
		return exitRevoked
	case c.ctx.Err() != nil && errors.Is(err, context.Canceled):
		c.notef("satchel: interrupted; nothing is lost, so run the command again when you like")
	default:
		c.printError("", err)
	}
	return exitFailed
}
