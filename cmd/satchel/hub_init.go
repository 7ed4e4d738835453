package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name: "hub init", args: "DATABASE [TABLE…]",
		summary: "Write a commented satchel.yaml for an existing database",
		about: `DATABASE is a SQLite file or a postgres:// URL, and is only read. Each table that
you name goes to all nodes, with the columns that the file lists. The others stand
commented out. What looks like a secret is omitted, and nodes cannot write to what
looks like accounts or permissions; those are guesses, so read the file. It detects
Django, Rails and Prisma, and says what the application will miss at nodes.`,
		example: "satchel hub init shop.db customer invoice\n" +
			"satchel hub init postgres://satchel@db.example.com/shop --all",
		flags: hubFlags(
			&cli.BoolFlag{
				Name:  "all",
				Usage: "choose every table but those that look private, such as tokens and settings",
			},
			&cli.BoolFlag{
				Name:  "logins",
				Usage: "send each account, with its password, to nodes that refer to it or have --param login=NAME",
			},
		),
		run: initRules,
	})
}

func initRules(c *invocation) error {
	tables := c.args[1:]
	choice := office.InitOptions{Tables: tables, All: c.flags.Bool("all"), Logins: c.flags.Bool("logins")}
	report, err := office.Init(c.ctx, c.args[0], c.config(), office.Options{Warn: c.warn}, choice)
	if err != nil {
		return err
	}
	if report.Branch {
		c.printf("Wrote %s. The database is a node, so these are a branch's rules: it passes on all that it holds.",
			c.config())
		c.printNext("run `%s`.", c.hubCommand("hub setup"))
		return nil
	}
	next := "check that nodes may have each of its `columns`, say who gets which rows"
	switch {
	case c.flags.Bool("all"):
		c.printf("Wrote %s. It has rules for every table, but for those that it has commented out or left out.",
			c.config())
	case len(tables) > 0:
		c.printf("Wrote %s. It has rules for %s.", c.config(), joinFirst(tables, 12))
	default:
		c.printf("Wrote %s, with every table commented out.", c.config())
		next = "take the # from the lines of the tables that nodes are to have"
	}
	if report.Framework != "" {
		c.printf("It is for an application on %s.", report.Framework)
	}
	c.printf("The database is unchanged.")
	if len(report.Gaps) > 0 {
		c.printf("\nAt nodes:")
	}
	for _, gap := range report.Gaps {
		c.printf("- %s", gap)
	}
	c.printNext("%s, then run `%s`.", next, c.hubCommand("hub setup"))
	return nil
}
