package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "migrate", args: "DB [COMMAND…]",
		summary: "Run the application's migration tool at a node",
		about: `Packs the node's work, and runs COMMAND with Satchel's triggers out of its way. Only a
migration that drops a column needs that. Write -- before COMMAND.

A node that has run a migration before the hub keeps its new work until the hub has run
it too. With --own it does not wait for the migrations that it has run so far.`,
		example: "satchel migrate ana.db -- python manage.py migrate\nsatchel migrate ana.db --own",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "own", Usage: "the hub is never to run the node's migrations"}},
		run:     onNode(migrateNode),
	})
}

func migrateNode(c *invocation, n *client.Node) error {
	words := c.args[1:]
	if len(words) == 0 && !c.flags.Bool("own") {
		return usagef("COMMAND is missing; write it after --, or give --own")
	}
	if len(words) > 0 {
		tool, err := c.migrationTool(words)
		if err != nil {
			return err
		}
		if err := n.Migrate(c.ctx, tool); err != nil {
			return err
		}
		c.printf("Ran the migration at node %s.", n.Name())
	}
	if c.flags.Bool("own") {
		if err := n.KeepMigrations(c.ctx); err != nil {
			return err
		}
		c.printf("Node %s does not wait for the hub to run the migrations that it has.", n.Name())
	}
	c.printNext("run `satchel sync %s`.", shellWord(c.args[0]))
	return nil
}

// migrationTool returns a function that runs a program with its arguments, through no shell. All that the
// program prints goes to standard error, so that --json stays whole.
func (c *invocation) migrationTool(words []string) (func(context.Context) error, error) {
	if _, err := exec.LookPath(words[0]); err != nil {
		return nil, fmt.Errorf("%w; write the program and each of its arguments as a word of its own, after --", err)
	}
	return func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, c.stderr, c.stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", words[0], err)
		}
		return nil
	}, nil
}
