package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/rejects"
)

func init() {
	register(command{
		name: "rejects retry", args: "[ID…]",
		summary: "Apply rejects again under today's rules, corrected, and release what they held",
		about: `Name the rejects by ID or by filters. A filter gives the correction to the open
ones; what is held behind them follows uncorrected. One that is rejected again
is left as it was, with all its faults listed, and the exit code is 3. --dry-run
shows the values that would result.

Without KEY, --set and --null go to every row of TABLE in which the reject writes
the column, or inserts. The parts of a key are joined by commas. @N, as in
"rejects show", may stand for TABLE[:KEY], and a request's name for TABLE.

--split is for commits that travelled as one transaction. It takes them apart
where the application paused, and applies each part that can be. The others
become rejects of their own. With --dry-run it shows the parts.`,
		example: `satchel rejects retry 7 --prefer node
			satchel rejects retry 8 --set 'visit:12.note=Smith, John' --null visit:12.phone
			satchel rejects retry 9 --split --dry-run
			satchel rejects retry --kind collision --renumber --dry-run`,
		flags: filterFlags(orderFlags(
			&cli.StringSliceFlag{
				Name:  "set",
				Usage: "write another value than the node did: `TABLE[:KEY].COLUMN=VALUE`",
			},
			&cli.StringSliceFlag{Name: "null", Usage: "write NULL into `TABLE[:KEY].COLUMN`"},
			&cli.StringSliceFlag{Name: "skip", Usage: "leave out the changes to the row `TABLE:KEY`"},
			&cli.StringFlag{Name: "prefer", Usage: "settle conflicts for one `SIDE`: hub or node"},
			&cli.BoolFlag{Name: "renumber", Usage: "give colliding rows new keys"},
			&cli.BoolFlag{Name: "approve", Usage: "set aside the cause that the reject shows, such as a missing right"},
			&cli.BoolFlag{
				Name:  "split",
				Usage: "take apart commits that travelled as one, and apply those that can be",
			},
			&cli.BoolFlag{
				Name:  "with-held",
				Usage: "use --prefer, --renumber and --approve on what is held behind them too",
			},
		)...),
		run: retryRejects,
	})
}

func retryRejects(c *invocation) error {
	order := c.order()
	order.Correction = rejects.Correction{
		Typed: rejects.Typed{
			Set: c.flags.StringSlice("set"), Null: c.flags.StringSlice("null"), Skip: c.flags.StringSlice("skip"),
		},
		Prefer:   rejects.Side(c.flags.String("prefer")),
		Renumber: c.flags.Bool("renumber"),
		Approve:  c.flags.Bool("approve"),
	}
	side := order.Correction.Prefer
	if c.flags.IsSet("prefer") && side != rejects.PreferHub && side != rejects.PreferNode {
		return usagef("--prefer takes hub or node, not %q", side)
	}
	if err := order.Correction.Typed.Check(); err != nil {
		return usageError{err}
	}
	order.Split = c.flags.Bool("split")
	if order.Split && order.Correction.Particular() {
		return usagef("--split does not go with --set, --null or --skip; " +
			"split first, and then correct the parts that are left")
	}
	return c.settleSelected(order)
}
