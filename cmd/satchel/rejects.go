package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/rejects"
)

// This file has what the `rejects` commands share.

var filterNames = []string{"node", "kind", "table", "cause", "since"}

// filterFlags adds the flags that select rejects to a command's own flags.
func filterFlags(own ...cli.Flag) []cli.Flag {
	return hubFlags(append(own,
		&cli.StringFlag{Name: "node", Usage: "only those of `NODE`"},
		&cli.StringFlag{Name: "kind", Usage: "only those of `KIND`: " + kindNames()},
		&cli.StringFlag{Name: "table", Usage: "only those that failed in `TABLE`"},
		&cli.StringFlag{Name: "cause", Usage: "only those of one cause, by its `CODE` in the summary"},
		&cli.BoolFlag{Name: "survivors", Usage: "only those for rows that a restore took from the hub"},
		sinceFlag(), jsonFlag())...)
}

func kindNames() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(rejects.Kinds), "[]"), " ", ", ")
}

// filter reads the filters, and the arguments as ids.
func (c *invocation) filter() (f rejects.Filter, err error) {
	for _, name := range filterNames {
		// An unset shell variable must not select everything.
		if c.flags.IsSet(name) && c.flags.String(name) == "" {
			return f, usagef("--%s is empty", name)
		}
	}
	f = rejects.Filter{
		Node:      c.flags.String("node"),
		Kind:      rejects.Kind(c.flags.String("kind")),
		Table:     c.flags.String("table"),
		Cause:     c.flags.String("cause"),
		Survivors: c.flags.Bool("survivors"),
	}
	if f.Kind != "" && !slices.Contains(rejects.Kinds, f.Kind) {
		return f, usagef("there is no kind %q; the kinds are %s", f.Kind, kindNames())
	}
	for _, word := range c.args {
		id, err := parsePositive("a reject's id", word)
		if err != nil {
			return f, err
		}
		f.IDs = append(f.IDs, id)
	}
	f.Since, err = c.since()
	return f, err
}

// orderFlags adds the flags of every order to a command's own flags.
func orderFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.BoolFlag{Name: "dry-run", Usage: "say what would happen, and change nothing"},
		&cli.StringFlag{Name: "note", Usage: "keep `TEXT` in the history, to say why"},
		&cli.StringFlag{Name: "by", Usage: "the operator's `NAME` in the history (default: your login)"})
}

func (c *invocation) order() office.Order {
	login := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		login = account.Username
	}
	return office.Order{
		By:       cmp.Or(c.flags.String("by"), login, "unknown"),
		Note:     c.flags.String("note"),
		DryRun:   c.flags.Bool("dry-run"),
		WithHeld: c.flags.Bool("with-held"),
	}
}

// settleSelected carries out an order on the rejects that the command line selects.
func (c *invocation) settleSelected(order office.Order) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	if len(filter.IDs) == 0 && !filter.Survivors && !slices.ContainsFunc(filterNames, c.flags.IsSet) {
		return usagef("name the rejects: by ID, or by --cause, --node, --kind, --table or --since")
	}
	return onHub(func(c *invocation, h *office.Hub) error { return c.settle(h, filter, order) })(c)
}

// settle carries out an order, and prints its outcomes. It returns errFound if a reject was not settled.
func (c *invocation) settle(h *office.Hub, filter rejects.Filter, order office.Order) error {
	outcomes, err := h.Rejects.Settle(c.ctx, filter, order)
	c.actedOn = spellOutcomes(outcomes)
	if err != nil {
		if len(outcomes) > 0 {
			_ = c.reportOutcomes(outcomes, order.DryRun) // they have taken effect, but err matters more
		}
		return err
	}
	if err := c.reportOutcomes(outcomes, order.DryRun); err != nil {
		return err
	}
	notDone := func(o office.Outcome) bool { return o.Failed() || o.Action == "closed" }
	if slices.ContainsFunc(outcomes, notDone) {
		return errFound
	}
	return nil
}

func (c *invocation) printDetail(prefix, detail string) {
	if detail != "" {
		c.printf("%s%s", prefix, strings.ReplaceAll(detail, "\n", "; "))
	}
}

// printRemedies prints commands to paste, each with its purpose as a comment.
func (c *invocation) printRemedies(remedies []rejects.Remedy, selection ...string) {
	t := newTable()
	t.indent = "  "
	for _, remedy := range remedies {
		t.add(c.hubCommand(strings.TrimPrefix(remedy.Command(selection...), "satchel ")), "# "+remedy.Purpose)
	}
	c.printTable(t)
}
