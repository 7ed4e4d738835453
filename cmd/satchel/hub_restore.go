package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub restore", args: "FILE",
		summary: "Put a backup in the place of the hub's database",
		about: `Stop the hub's applications first; they may start again as soon as it ends. It checks
the backup, keeps a copy of what it replaces, and begins a new epoch. The nodes then
send their work again by themselves. It refuses if a hub on another machine has taken over.`,
		example: "satchel hub restore monday.db --yes",
		flags: hubFlags(
			&cli.BoolFlag{Name: "yes", Usage: "do not ask"},
			&cli.BoolFlag{Name: "force", Usage: "take over although another hub seems to be at work"},
			jsonFlag()),
		run: hubRestore,
	})
}

func hubRestore(c *invocation) error {
	if !c.flags.Bool("yes") {
		c.notef("This takes the hub's database back to %s, and keeps a copy of it as it is now.", c.args[0])
		if err := c.confirm("Restore?"); err != nil {
			return err
		}
	}
	options := office.RestoreOptions{Options: office.Options{Warn: c.warn}, Force: c.flags.Bool("force")}
	epoch, err := office.Restore(c.ctx, c.config(), c.args[0], options)
	if err != nil {
		return err
	}
	c.auditDone()
	if c.wantsJSON() {
		return c.printJSON(epoch)
	}
	c.printf("Restored %s.", c.args[0])
	if epoch.Kept != "" {
		c.printf("What it replaced is in %s; `%s` makes rejects of what only that has.",
			epoch.Kept, c.hubCommand("hub salvage "+shellWord(epoch.Kept)))
	}
	c.printEpoch(epoch)
	return nil
}

func (c *invocation) printEpoch(epoch office.Epoch) {
	if epoch.CycleAt.IsZero() {
		c.printf("Epoch %d has begun. Applications may start.", epoch.Number)
	} else {
		c.printf("Epoch %d has begun, from cycle %d of %s. Applications may start.",
			epoch.Number, epoch.Cycle, clock(epoch.CycleAt))
	}
	if len(epoch.Revoked) > 0 {
		c.printf("The keys of %s that were ended since stay so.", joinFirst(epoch.Revoked, 8))
	}
	c.printNext("repeat any later migration or `node set`, and run cycles; `%s` shows what needs you.",
		c.hubCommand("hub status"))
}
