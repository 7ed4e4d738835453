package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name:    "rejects list",
		summary: "List the open and held rejects, oldest first",
		about: `After a restore, the lost changes and deletes of rows that the hub still has are only
counted, unless you give a filter or --all.`,
		example: "satchel rejects list\nsatchel rejects list --node ana --since 2d --all",
		flags:   filterFlags(&cli.BoolFlag{Name: "all", Usage: "list the applied and the discarded too"}),
		run:     onHub(listRejects),
	})
}

func listRejects(c *invocation, h *office.Hub) error {
	found, unlisted, err := c.rejectsToList(h)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		err = c.printJSON(found)
	case len(found) > 0:
		c.printRejects(found)
	case unlisted == 0:
		c.printf("No rejects.")
	}
	if unlisted == 0 {
		return err
	}
	say := c.printf
	if c.wantsJSON() {
		say = c.notef
	}
	say("Not listed: %s for changes and deletes that a restore took back. `%s` shows all survivors.",
		count(unlisted, "open reject"), c.hubCommand("rejects list --survivors"))
	return err
}

// rejectsToList returns the rejects that the command line selects. With no filter, some are only counted.
func (c *invocation) rejectsToList(h *office.Hub) (found []rejects.Reject, unlisted int, err error) {
	filter, err := c.filter()
	if err != nil {
		return nil, 0, err
	}
	filter.Closed = c.flags.Bool("all")
	if !filter.Closed && !filter.Survivors && !slices.ContainsFunc(filterNames, c.flags.IsSet) {
		return h.Rejects.ListInBrief(c.ctx)
	}
	found, err = h.Rejects.List(c.ctx, filter)
	return found, 0, err
}

func (c *invocation) printRejects(found []rejects.Reject) {
	t := newTable("ID>", "NODE", "STATE", "KIND", "WHEN", "LABEL", "MESSAGE")
	for _, r := range found {
		t.add(r.ID, r.Origin, stateOf(r), r.Kind, ago(r.Created), shorten(r.Label, 24), shorten(r.Message, 160))
	}
	c.printTable(t)
}

func stateOf(r rejects.Reject) string {
	if r.HeldBy != nil {
		return fmt.Sprint("held by ", *r.HeldBy)
	}
	return string(r.State)
}
