package main

import (
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/ops/schedule"
)

func init() {
	register(command{
		name: "watch", args: "DB",
		summary: "Keep a node in step: mark its commits, and sync on a schedule",
		about: `Runs until it is stopped. One sync makes up for any that were missed, and a sync
that fails is tried again with growing pauses. With --live it stays on the line,
and syncs as soon as the application commits or the hub has something; the
schedule then defaults to @every 2h.`,
		example: "satchel watch ana.db\nsatchel watch ana.db --live\n" +
			"satchel watch ana.db --schedule '0 7,19 * * *' --on-commit",
		flags: syncFlags(viaFlag(),
			&cli.StringFlag{Name: "schedule", Value: "@every 5m", Usage: "sync by this `CRON` expression"},
			&cli.BoolFlag{Name: "live", Usage: "stay on the line, and sync as soon as either side has something"},
			&cli.BoolFlag{Name: "on-commit", Usage: "also sync soon after the application commits"},
			&cli.BoolFlag{Name: "wait", Usage: "have each sync stay until its verdicts are back"}),
		run: onNode(watchNode),
	})
}

func watchNode(c *invocation, n *client.Node) error {
	options, err := c.nodeSyncOptions(n)
	if err != nil {
		return err
	}
	if _, err := schedule.Parse(c.flags.String("schedule")); err != nil {
		return usageError{err}
	}
	options.Wait = c.flags.Bool("wait")
	live := c.flags.Bool("live")
	due := c.flags.String("schedule")
	if live && !c.flags.IsSet("schedule") {
		due = "" // a live watch has a default of its own
	}
	manner := "on the schedule " + due
	if live {
		manner = "live"
	}
	c.notef("Watching %s, %s. Stop with Ctrl-C.", c.args[0], manner)
	err = n.Watch(c.ctx, client.WatchOptions{
		SyncOptions: options, Schedule: due, OnCommit: c.flags.Bool("on-commit"), Live: live,
		OnSync: func(r client.Result, err error) {
			if err == nil {
				c.printf("%s  packed %s; applied %s; %s, %s", clock(time.Now()), count(r.Packed, "transaction"),
					count(r.Changes, "change"), count(r.Verdicts, "verdict"), count(r.Rejects, "reject"))
			} else if !errors.Is(err, client.ErrRevoked) {
				c.printError(clock(time.Now())+" will try again: ", err)
			}
		},
	})
	if errors.Is(err, client.ErrRevoked) {
		return revokedError{err}
	}
	return err
}
