package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/line/comms"
)

func init() {
	register(command{
		name: "join", args: "TICKET DB",
		summary: "Make a node from a ticket",
		about: `Returns once the node is filled. If it is cut off, run it again. A ticket comes
from ` + "`satchel node add NAME --ticket`" + ` at the hub. With - for TICKET it is read
from standard input, and so stays out of the shell's history and the list of processes.

With --adopt, DB is a database that exists. Its other tables stay, rows that the
hub lacks go up, and rows that differ become rejects.

With a ticket from ` + "`satchel node rekey`" + `, DB is that node, and gets a new key.`,
		example: "satchel join TICKET ana.db --via https://hub.example.com\n" +
			"satchel join - shop.db --adopt < ticket.txt",
		flags: syncFlags(
			&cli.StringFlag{Name: "via", Usage: "the hub is served at `URL` (default: those in the ticket)"},
			&cli.BoolFlag{Name: "adopt", Usage: "make a node of a database that has tables"},
			jsonFlag()),
		run: joinHub,
	})
}

func joinHub(c *invocation) (err error) {
	text, path := c.args[0], c.args[1]
	if path == "-" {
		return usagef("the ticket comes first, and then the database")
	}
	if text == "-" {
		text, err = c.readSecret("ticket")
		if err != nil {
			return err
		}
	}
	if _, err := comms.ParseTicket(path); err == nil {
		return usagef("the ticket comes first, and then the database")
	}
	ticket, err := comms.ParseTicket(text)
	if err != nil {
		return err
	}
	firstURL := ""
	if len(ticket.URLs) > 0 {
		firstURL = ticket.URLs[0]
	}
	options, err := c.syncOptions(path, ticket.Node, firstURL)
	if err != nil {
		return err
	}
	if options.Via != "" && !strings.Contains(options.Via, "://") {
		return usagef("a ticket is redeemed over HTTP, so --via must be a URL such as https://hub.example.com")
	}
	n, err := client.Join(c.ctx, text, path, client.JoinOptions{
		Options: client.Options{Warn: c.warn}, SyncOptions: options, Adopt: c.flags.Bool("adopt"),
	})
	if err != nil {
		return err
	}
	defer n.Close()
	status, err := n.Status(c.ctx)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(status)
	}
	if ticket.Rekey {
		c.printf("%s has the new key of node %s, and all its work.", path, status.Node)
		c.printNext("run `satchel sync %s` as before, and start any `satchel watch` again.", shellWord(path))
		return nil
	}
	c.printf("%s is node %s, filled and ready.", path, status.Node)
	if status.Rejects > 0 {
		c.printNext("run `satchel status %s` to see the %s that it brought.",
			shellWord(path), count(status.Rejects, "reject"))
	} else {
		c.printNext("write to %s with any SQLite program, then run `satchel sync %s`.", path, shellWord(path))
	}
	return nil
}
