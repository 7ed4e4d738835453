package main

import (
	"bufio"
	"errors"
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
func (c *invocation) readSecret(what string) (string, error) {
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
		if err != nil {
			return "", err
		}
		secret := strings.TrimRight(string(content), "\r\n")
		if secret == "" {
			return "", fmt.Errorf("standard input is empty; give the %s there", what)
		}
		return secret, nil
	}
}

// confirm asks a question on a terminal, and fails unless the answer is yes. Without a terminal it always fails.
func (c *invocation) confirm(question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("nothing has changed; to go ahead, add --yes")
	}
	fmt.Fprintf(c.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-c.ctx.Done():
		return c.ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing has changed")
		}
		return nil
	}
}
