package main

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/model/value"
)

// output remembers its first failure, so that a result cut short by a full disk
// fails the command.
type output struct {
	writer io.Writer
	mutex  sync.Mutex
	err    error
}

func (o *output) Write(p []byte) (n int, err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.err == nil {
		n, o.err = o.writer.Write(p)
	}
	return n, o.err
}

// printf prints a line of the result. Text and errors among the arguments are
// made safe for a terminal, line ends included; the format is trusted.
func (c *invocation) printf(format string, args ...any) {
	fmt.Fprintln(c.stdout, safef(format, args...))
}

// notef is printf for progress and advice, which go to standard error.
func (c *invocation) notef(format string, args ...any) {
	fmt.Fprintln(c.stderr, safef(format, args...))
}

// printNext ends a result with the step that follows from it.
func (c *invocation) printNext(format string, args ...any) {
	c.printf("\nNext: %s", safef(format, args...))
}

// safef is fmt.Sprintf, with the texts and errors among the arguments made safe for a terminal.
func safef(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		_, isError := arg.(error)
		safe[i] = arg
		if isError || reflect.ValueOf(arg).Kind() == reflect.String {
			safe[i] = value.Printable(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, safe...)
}

// warn reports a problem that stops nothing.
func (c *invocation) warn(err error) { c.printError("warning: ", err) }

// printError prints each line of an error to standard error, after a prefix.
func (c *invocation) printError(prefix string, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.notef("satchel: %s%s", prefix, line)
	}
}

func (c *invocation) wantsJSON() bool { return c.flags.Bool("json") }

// printJSON prints v. A nil slice is an empty array.
func (c *invocation) printJSON(v any) error {
	if r := reflect.ValueOf(v); r.Kind() == reflect.Slice && r.IsNil() {
		v = []any{}
	}
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
