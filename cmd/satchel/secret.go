package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSecret = 64 << 10

// readSecret reads a ticket or a password from standard input, where no list of processes
// shows it: all of a file or a pipe, without its last line end, or one unseen line at a terminal.
func (c *call) readSecret(what string) (string, error) {
	read := func() ([]byte, error) {
		text := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)) // PowerShell writes UTF-16
		return io.ReadAll(io.LimitReader(text, maxSecret))
	}
	terminal := int(os.Stdin.Fd())
	if state, err := term.GetState(terminal); err == nil {
		fmt.Fprintf(c.stderr, "The %s: ", what)
		defer fmt.Fprintln(c.stderr)
		defer func() { _ = term.Restore(terminal, state) }() // an interruption would leave typing unseen
		read = func() ([]byte, error) { return term.ReadPassword(terminal) }
	}
	var content []byte
	ended := make(chan error, 1)
	go func() {
		var err error
		content, err = read()
		ended <- err
	}()
	select {
	case <-c.ctx.Done():
		return "", c.ctx.Err()
	case err := <-ended:
		secret := strings.TrimRight(string(content), "\r\n")
		if err == nil && secret == "" {
			err = fmt.Errorf("standard input is empty; give the %s there", what)
		}
		return secret, err
	}
}
