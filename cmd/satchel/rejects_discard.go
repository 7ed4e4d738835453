package main

import "github.com/urfave/cli/v2"

func init() {
	register(command{
		name: "rejects discard", args: "[ID…]",
		summary: "Close rejects without applying them",
		about: `Name the rejects by ID or by filters. Each is kept, and "rejects show" still
shows it. What was held behind one becomes an open reject of its own.`,
		example: "satchel rejects discard 7 --note 'entered twice'\n" +
			"satchel rejects discard --node ana --kind denied --dry-run",
		flags: filterFlags(orderFlags(
			&cli.BoolFlag{Name: "with-held", Usage: "discard all that is held behind them too"},
		)...),
		run: func(c *invocation) error {
			order := c.order()
			order.Discard = true
			return c.settleSelected(order)
		},
	})
}
