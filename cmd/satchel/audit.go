package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// onlyReading lists the commands at the hub that change nothing. Any other goes into the audit log.
var onlyReading = []string{
	"hub audit", "hub conflicts", "hub explain", "hub replicas", "hub requests", "hub status",
	"node list", "operator list", "rejects list", "rejects show", "rejects summary",
}

// attend runs a command's work on the open hub.
func (c *call) attend(h *office.Hub, work func(*call, *office.Hub) error) error {
	switch name := c.command.name; {
	case name == "hub cycle": // cycles have a record of their own, and outlast an outage
		return work(c, h)
	case slices.Contains(onlyReading, name), c.Bool("dry-run"):
		return c.whileReachable(h, work)
	case name == "hub promote": // until it has worked, the database is a standby's copy, and must not be written to
		err := work(c, h)
		if err == nil {
			c.auditOutcome(h, new(c.auditEntry()), nil)
		}
		return err
	}
	entry := c.auditEntry()
	_ = c.audit(h, &entry, time.Second) // the database may be no hub yet; the second try reports a failure
	err := c.whileReachable(h, work)
	if errors.Is(err, office.ErrUnreachable) {
		return fmt.Errorf("%w; once it is back, look whether the command was done", err)
	}
	c.auditOutcome(h, &entry, err)
	return err
}

// silence is how long a command waits for a database that answers nothing.
const silence = 10 * time.Second

func (c *call) whileReachable(h *office.Hub, work func(*call, *office.Hub) error) error {
	if c.command.name == "hub migrate" { // the application's own tool must not be cut off halfway
		return work(c, h)
	}
	ctx, stop := h.WhileReachable(c.ctx, silence)
	defer stop()
	watched := *c
	watched.ctx = ctx
	err := work(&watched, h)
	c.did = watched.did
	if err != nil && errors.Is(context.Cause(ctx), office.ErrUnreachable) {
		return office.ErrUnreachable
	}
	return err
}

// passwordInURL matches what stands before a password in a database's URL, and then the password.
var passwordInURL = regexp.MustCompile(`(?i)(://[^/:@\s]*:)\S*(@)|(password=)[^&\s]*`)

// auditEntry describes the command. Its operator is the system's word for the process's user,
// which no flag or variable changes.
func (c *call) auditEntry() office.AuditEntry {
	login := fmt.Sprint("uid ", os.Getuid())
	if account, err := user.LookupId(fmt.Sprint(os.Getuid())); err == nil {
		login = account.Username
	} else if account, err := user.Current(); err == nil && os.Getuid() < 0 { // Windows has no such ids
		login = account.Username
	}
	machine, _ := os.Hostname() // the entry can do without
	words := make([]string, len(c.typed))
	for i, word := range c.typed {
		words[i] = shellWord(passwordInURL.ReplaceAllString(word, "$1$3…$2"))
	}
	return office.AuditEntry{
		Via: "command", Operator: login, From: machine, Action: c.command.name, Detail: strings.Join(words, " "),
	}
}

func (c *call) audit(h *office.Hub, entry *office.AuditEntry, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), patience)
	defer cancel()
	return h.Audit(ctx, entry)
}

// auditOutcome records how the command ended. A failure to do so is a warning, if the command did anything.
func (c *call) auditOutcome(h *office.Hub, entry *office.AuditEntry, failure error) {
	entry.Outcome = "done"
	patience := silence
	if errors.Is(failure, errFound) {
		entry.Outcome = "done, and found something that needs a person"
	} else if failure != nil {
		entry.Outcome, entry.Failed = passwordInURL.ReplaceAllString(failure.Error(), "$1$3…$2"), true
		patience = time.Second
	}
	if c.did != "" {
		entry.Outcome += ": " + c.did
	}
	err := c.audit(h, entry, patience)
	if err != nil && !entry.Failed && !errors.Is(err, office.ErrNotSetUp) {
		c.warn(fmt.Errorf("the audit log lacks the outcome of this command: %w", err))
	}
}

// auditDone records a command that has worked without an open hub.
func (c *call) auditDone() {
	h, err := c.openHub()
	if err != nil {
		c.warn(fmt.Errorf("the audit log lacks this command: %w", err))
		return
	}
	defer h.Close()
	c.auditOutcome(h, new(c.auditEntry()), nil)
}
