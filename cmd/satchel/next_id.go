package main

import (
	"bufio"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "next-id", args: "DB TABLE",
		summary: "Reserve keys for new rows at a node, and print one a line",
		about:   "No site is ever given the same key again. If there are too few, none is taken.",
		example: "satchel next-id ana.db orders\nsatchel next-id ana.db orders --count 100",
		flags:   []cli.Flag{&cli.StringFlag{Name: "count", Value: "1", Usage: "reserve `N` keys"}},
		run:     onNode(reserveKeys),
	})
}

func reserveKeys(c *invocation, n *client.Node) error {
	wanted, err := parsePositive("--count", c.flags.String("count"))
	if err != nil {
		return err
	}
	blocks, err := n.Reserve(c.ctx, c.args[1], wanted)
	w := bufio.NewWriter(c.stdout)
	defer w.Flush()
	for _, block := range blocks {
		for key := block.Next; key < block.Stop; key++ {
			fmt.Fprintln(w, key)
		}
	}
	return err
}
