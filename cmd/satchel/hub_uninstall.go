package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub uninstall",
		summary: "Take Satchel out of the hub's database",
		about: `Your tables and rows stay, and the schema is left as it was found. The rejects and
the nodes' keys go, so no node can sync again. It says what would be lost, and asks.`,
		example: "satchel hub uninstall\nsatchel hub uninstall --yes",
		flags:   hubFlags(&cli.BoolFlag{Name: "yes", Usage: "do not ask"}),
		run:     onHub(hubUninstall),
	})
}

func hubUninstall(c *call, h *office.Hub) error {
	if !c.Bool("yes") {
		status, err := h.Status(c.ctx)
		if err != nil {
			return err
		}
		noteLosses(c, status)
		if err := c.confirm("Uninstall?"); err != nil {
			return err
		}
	}
	if err := h.Uninstall(c.ctx); err != nil {
		return err
	}
	c.printf("Satchel is out of the database. Your tables and rows are as they were.")
	c.next("delete %s and the mailbox, if you will not set it up again.", c.config())
	return nil
}

func noteLosses(c *call, status office.Status) {
	var nodes []string
	backlog := 0
	for _, n := range status.Nodes {
		if n.State != "revoked" {
			nodes, backlog = append(nodes, n.Name), backlog+n.Backlog
		}
	}
	c.notef("Uninstalling keeps your tables and rows. It loses for good:")
	if len(nodes) > 0 {
		c.notef("  the keys of %s (%s), and so any work not yet sent from there", count(len(nodes), "node"), some(nodes, 5))
	}
	if backlog > 0 {
		c.notef("  %s in the mailbox, not yet applied", count(backlog, "file"))
	}
	if unsettled := status.Open + status.Held; unsettled > 0 {
		c.notef("  %s, open or held", count(unsettled, "reject"))
	}
	c.notef("  the record of closed rejects, conflicts and cycles")
}

// confirm asks on a terminal, and anywhere else refuses.
func (c *call) confirm(question string) error {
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
