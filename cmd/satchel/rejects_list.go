package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/hub"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name:    "rejects list",
		summary: "List the open and held rejects, oldest first",
		example: "satchel rejects list\nsatchel rejects list --node ana --since 2d --all",
		flags:   filterFlags(&cli.BoolFlag{Name: "all", Usage: "list the applied and the discarded too"}),
		run:     onHub(listRejects),
	})
}

func listRejects(c *call, h *hub.Hub) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	filter.Closed = c.Bool("all")
	found, err := h.Rejects(c.ctx, filter)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(found)
	case len(found) == 0:
		c.printf("No rejects.")
		return nil
	}
	t := newTable("ID>", "NODE", "STATE", "KIND", "WHEN", "LABEL", "MESSAGE")
	for _, r := range found {
		t.add(r.ID, r.Node, stateOf(r), r.Kind, ago(r.Created), shorten(r.Label, 24), shorten(r.Message, 160))
	}
	c.printTable(t)
	return nil
}

func stateOf(r rejects.Reject) string {
	if r.HeldBy != nil {
		return fmt.Sprint("held by ", *r.HeldBy)
	}
	return string(r.State)
}

// shorten cuts text to a number of characters, so that it does not widen a whole table.
func shorten(text string, most int) string {
	if len(text) > most {
		if characters := []rune(text); len(characters) > most {
			return string(characters[:most-1]) + "…"
		}
	}
	return text
}
