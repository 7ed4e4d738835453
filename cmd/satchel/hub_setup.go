package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub setup",
		summary: "Check the rules and install them",
		about: `Run it again after each edit of the rules or the schema. It says who gains and
loses rows, and the next cycle moves them. If anything is wrong, nothing changes.

Where one column or table is gone and another is new, it stops until --renamed or
--dropped says which it was. An old name with a dot of its own stands in double quotes:
--renamed '"a.b"=c'.`,
		example: "satchel hub setup --dry-run\n" +
			"satchel hub setup --renamed customer.phone=mobile\n" +
			"satchel hub setup --dropped customer.fax",
		flags: setupFlags(),
		run:   onHub(func(c *invocation, h *office.Hub) error { return setUp(c, h, office.SetupOptions{}) }),
	})
}

func setupFlags() []cli.Flag {
	return hubFlags(
		&cli.BoolFlag{Name: "dry-run", Usage: "check and report, and change nothing"},
		&cli.StringSliceFlag{
			Name:  "renamed",
			Usage: "another tool renamed a column (`TABLE.OLD=NEW`) or a table (OLD=NEW)",
		},
		&cli.StringSliceFlag{
			Name:  "dropped",
			Usage: "a column (`TABLE.COLUMN`) or a table that is gone was not renamed to the one that is new",
		},
		jsonFlag())
}

// setUp runs `hub setup`, or with a migration among the options, `hub migrate`.
func setUp(c *invocation, h *office.Hub, options office.SetupOptions) error {
	if err := c.readSetupFlags(&options); err != nil {
		return err
	}
	report, err := h.Setup(c.ctx, options)
	if errors.Is(err, office.ErrToolRan) {
		return fmt.Errorf("%w\nmend that, and go on with `%s`", err, resumeAfterTool(c, report.Renamed))
	}
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(report)
	}
	for _, warning := range report.Warnings {
		c.warn(errors.New(warning))
	}
	if len(report.Warnings) > 0 {
		c.notef("")
	}
	printSetup(c, options, report)
	return nil
}

func (c *invocation) readSetupFlags(options *office.SetupOptions) error {
	options.DryRun = c.flags.Bool("dry-run")
	for _, word := range c.flags.StringSlice("renamed") {
		rename, err := parseRename(word)
		if err != nil {
			return err
		}
		options.Renamed = append(options.Renamed, rename)
	}
	for _, word := range c.flags.StringSlice("dropped") {
		table, column := splitName(word)
		if table == "" || strings.HasSuffix(word, ".") {
			return usagef("--dropped %q is neither TABLE.COLUMN nor TABLE", word)
		}
		options.Dropped = append(options.Dropped, office.Drop{Table: table, Column: column})
	}
	return nil
}

// setupHeadline says what Setup has done with those options.
func setupHeadline(options office.SetupOptions) string {
	migrates := options.Migration != "" || options.Tool != nil
	switch {
	case options.DryRun && migrates:
		return "The migration runs, and the rules are sound"
	case options.DryRun:
		return "The rules are sound"
	case migrates:
		return "Ran the migration, and installed the rules"
	}
	return "Installed the rules"
}

func printSetup(c *invocation, options office.SetupOptions, report office.SetupReport) {
	c.printf("%s for %s: %s.", setupHeadline(options), count(len(report.Tables), "table"), joinFirst(report.Tables, 12))
	if options.Tool != nil {
		for _, rename := range report.Renamed {
			c.printf("Column %s.%s is now called %s.", rename.Table, rename.Column, rename.To)
		}
	}
	if report.SchemaChanged {
		c.printf("The nodes' schema changes, to version %d.", report.Schema)
	}
	printMoves(c, report.Moves)
	switch {
	case options.DryRun:
		c.printNext("nothing has changed yet; run the same command without --dry-run.")
	case report.First:
		c.printNext("run `%s` to make a node's database.", c.hubCommand("node add NAME"))
	case len(report.Moves) > 0 || report.SchemaChanged:
		c.printNext("run `%s` to send the changes.", c.hubCommand("hub cycle"))
	default:
		c.printf("No node gains or loses a row.")
	}
}

// splitName reads TABLE.COLUMN or TABLE. A name with a dot in it stands in double quotes.
func splitName(word string) (table, column string) {
	table = word
	quoted := false
	for i, r := range word {
		if r == '"' {
			quoted = !quoted
		} else if r == '.' && !quoted {
			table, column = word[:i], word[i+1:]
		}
	}
	return strings.ReplaceAll(table, `"`, ""), strings.ReplaceAll(column, `"`, "")
}

// parseRename reads TABLE.OLD=NEW or OLD=NEW.
func parseRename(word string) (office.Rename, error) {
	old, to, _ := strings.Cut(word, "=")
	rename := office.Rename{To: strings.ReplaceAll(to, `"`, "")}
	rename.Table, rename.Column = splitName(old)
	if rename.Table == "" || rename.To == "" || strings.HasSuffix(old, ".") {
		return rename, usagef("--renamed %q is neither TABLE.OLD=NEW, for a column, nor OLD=NEW, for a table", word)
	}
	return rename, nil
}

// printMoves sums up the moves by table, so that a fleet of any size fits a screen.
func printMoves(c *invocation, moves []office.Move) {
	type total struct {
		rows  int
		nodes []string
	}
	verbs := []string{"gained by", "lost by", "sent anew to"}
	var tables []string
	totals := map[string]*[3]total{}
	for _, move := range moves {
		if totals[move.Table] == nil {
			totals[move.Table] = new([3]total)
			tables = append(tables, move.Table)
		}
		figures := [3]int{move.Gains, move.Loses, 0}
		if move.Anew {
			figures = [3]int{0, move.Loses, move.Gains}
		}
		for i, rows := range figures {
			if sum := &totals[move.Table][i]; rows > 0 {
				sum.rows += rows
				sum.nodes = append(sum.nodes, move.Node+" ("+comma(rows)+")")
			}
		}
	}
	if len(tables) == 0 {
		return
	}
	t := newTable("TABLE", "ROWS>", "", "NODES")
	for _, name := range tables {
		for i, sum := range totals[name] {
			if sum.rows > 0 {
				t.add(name, comma(sum.rows), verbs[i], joinFirst(sum.nodes, 3))
			}
		}
	}
	c.printf("")
	c.printTable(t)
}
