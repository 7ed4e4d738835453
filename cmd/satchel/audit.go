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

// readOnlyCommands lists the commands at the hub that change nothing. Any other goes into the audit log.
var readOnlyCommands = []string{
	"hub audit", "hub conflicts", "hub explain", "hub replicas", "hub requests", "hub status",
	"node list", "operator list", "rejects list", "rejects show", "rejects summary",
}

// runAudited runs a command's work on the open hub, and records it in the audit log if it changes anything.
func (c *invocation) runAudited(h *office.Hub, work func(*invocation, *office.Hub) error) error {
	switch name := c.command.name; {
	case name == "hub cycle": // cycles have a record of their own, and outlast an outage
		return work(c, h)
	case slices.Contains(readOnlyCommands, name), c.flags.Bool("dry-run"):
		return c.whileReachable(h, work)
	case name == "hub promote":
		// Until the promotion has worked, the database is a standby's copy, and must not be written to.
		if err := work(c, h); err != nil {
			return err
		}
		c.auditOutcome(h, new(c.auditEntry()), nil)
		return nil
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

// unreachableTimeout is how long a command waits for a database that answers nothing.
const unreachableTimeout = 10 * time.Second

// whileReachable runs work, and cancels it once the database has answered nothing for unreachableTimeout.
func (c *invocation) whileReachable(h *office.Hub, work func(*invocation, *office.Hub) error) error {
	if c.command.name == "hub migrate" { // the application's own tool must not be cut off halfway
		return work(c, h)
	}
	ctx, stop := h.WhileReachable(c.ctx, unreachableTimeout)
	defer stop()
	watched := *c
	watched.ctx = ctx
	err := work(&watched, h)
	c.actedOn = watched.actedOn
	if err != nil && errors.Is(context.Cause(ctx), office.ErrUnreachable) {
		return office.ErrUnreachable
	}
	return err
}

// passwordInURL matches what stands before a password in a database's URL, and then the password.
var passwordInURL = regexp.MustCompile(`(?i)(://[^/:@\s]*:)\S*(@)|(password=)[^&\s]*`)

func hidePasswords(text string) string { return passwordInURL.ReplaceAllString(text, "$1$3…$2") }

// systemLogin returns the system's name for the process's user, which no flag or variable changes.
func systemLogin() string {
	if account, err := user.LookupId(fmt.Sprint(os.Getuid())); err == nil {
		return account.Username
	}
	if account, err := user.Current(); err == nil && os.Getuid() < 0 { // Windows has no such ids
		return account.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

// auditEntry describes the command for the audit log.
func (c *invocation) auditEntry() office.AuditEntry {
	machine, _ := os.Hostname() // the entry can do without
	words := make([]string, len(c.typed))
	for i, word := range c.typed {
		words[i] = shellWord(hidePasswords(word))
	}
	return office.AuditEntry{
		Via: "command", Operator: systemLogin(), From: machine,
		Action: c.command.name, Detail: strings.Join(words, " "),
	}
}

func (c *invocation) audit(h *office.Hub, entry *office.AuditEntry, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), timeout)
	defer cancel()
	return h.Audit(ctx, entry)
}

// auditOutcome records how the command ended. A failure to do so is a warning, if the command did anything.
func (c *invocation) auditOutcome(h *office.Hub, entry *office.AuditEntry, failure error) {
	entry.Outcome = "done"
	timeout := unreachableTimeout
	if errors.Is(failure, errFound) {
		entry.Outcome = "done, and found something that needs a person"
	} else if failure != nil {
		entry.Outcome = hidePasswords(failure.Error())
		entry.Failed = true
		timeout = time.Second
	}
	if c.actedOn != "" {
		entry.Outcome += ": " + c.actedOn
	}
	err := c.audit(h, entry, timeout)
	if err != nil && !entry.Failed && !errors.Is(err, office.ErrNotSetUp) {
		c.warn(fmt.Errorf("the audit log lacks the outcome of this command: %w", err))
	}
}

// auditDone records a command that has worked without an open hub.
func (c *invocation) auditDone() {
	h, err := c.openHub()
	if err != nil {
		c.warn(fmt.Errorf("the audit log lacks this command: %w", err))
		return
	}
	defer h.Close()
	c.auditOutcome(h, new(c.auditEntry()), nil)
}
