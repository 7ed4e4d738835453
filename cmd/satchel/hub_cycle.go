package main

import (
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub cycle",
		summary: "Apply what the nodes have sent, and send them what has changed",
		about: `New rejects are a result, not a failure. If the hub cannot run one node's work, that
node waits, the others go on, and the exit code is 1. If another cycle is running,
this one waits.

The hooks before_cycle and after_cycle of satchel.yaml run around it.`,
		example: "satchel hub cycle\nsatchel hub cycle --via /media/stick --for ana",
		flags: hubFlags(
			&cli.StringFlag{Name: "only", Usage: "run one `HALF`: apply or distribute"},
			&cli.StringFlag{Name: "via", Usage: "use the carried folder `DIR` beside the mailbox"},
			&cli.StringSliceFlag{Name: "for", Usage: "put only the files of `NODE` on the carried folder"},
			jsonFlag()),
		run: onHub(hubCycle),
	})
}

func hubCycle(c *invocation, h *office.Hub) error {
	options := office.CycleOptions{
		Only: office.Half(c.flags.String("only")), Via: c.flags.String("via"), For: c.flags.StringSlice("for"),
	}
	if options.Only != "" && options.Only != office.Apply && options.Only != office.Distribute {
		return usagef("--only takes apply or distribute, not %q", options.Only)
	}
	if len(options.For) > 0 && options.Via == "" {
		return usagef("--for limits what goes on a carried folder; name that with --via DIR")
	}
	cycle, err := h.RunCycle(c.ctx, options, c.stderr)
	c.recordCycle(h, options, err)
	if err != nil {
		return err
	}
	changed, err := h.RulesChanged(c.ctx)
	if err != nil {
		return err
	}
	if changed {
		c.warn(errors.New(c.rulesChangedText()))
	}
	if c.wantsJSON() {
		return c.printJSON(cycle)
	}
	printCycle(c, cycle, options.Only)
	switch {
	case cycle.Rejects > 0:
		c.printNext("run `%s` to see what was rejected.", c.hubCommand("rejects list"))
	case options.Only == office.Apply && cycle.Transactions > 0:
		c.printNext("run `%s` to send the changes and verdicts.", c.hubCommand("hub cycle"))
	}
	return nil
}

func (c *invocation) rulesChangedText() string {
	return safef("%s has changed since the last setup, and the old rules still hold; run `%s`",
		c.config(), c.hubCommand("hub setup"))
}

func printCycle(c *invocation, cycle office.Cycle, only office.Half) {
	switch {
	case only == office.Distribute:
	case cycle.FilesUp+cycle.Transactions+cycle.FilesWaiting == 0:
		c.printf("Up:    nothing has arrived")
	case cycle.FilesUp+cycle.Transactions == 0:
		c.printf("Up:    nothing was applied")
	default:
		rejected := ""
		if cycle.Rejects > 0 {
			rejected = "; " + comma(cycle.Rejects) + " rejected or held"
		}
		c.printf("Up:    %s with %s, in %s (%s)%s",
			count(cycle.Transactions, "transaction"), count(cycle.Changes, "change"),
			count(cycle.FilesUp, "file"), size(cycle.BytesUp), rejected)
	}
	if cycle.FilesWaiting > 0 {
		c.printf("       %s left waiting; `%s` says why", count(cycle.FilesWaiting, "file"), c.hubCommand("hub status"))
	}
	switch {
	case only == office.Apply:
	case cycle.FilesDown == 0:
		c.printf("Down:  nothing new to send")
	default:
		c.printf("Down:  %s, in %s (%s)",
			count(cycle.Rows, "change"), count(cycle.FilesDown, "file"), size(cycle.BytesDown))
	}
	if cycle.Refreshes > 0 {
		c.printf("       with a refresh for %s", count(cycle.Refreshes, "node"))
	}
	if cycle.Number != 0 {
		c.printf("Cycle %d took %s.", cycle.Number, cycle.Duration.Round(time.Millisecond))
	}
}
