package main

import (
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/ops/demo"
)

func init() {
	register(command{
		name: "demo", args: "[DIR]",
		summary: "Play a day of a small sales force, and leave it to explore",
		about: `DIR, by default satchel-demo, must be new, empty, or an earlier demo. Only that
demo's own files are replaced.`,
		example: "satchel demo\nsatchel demo --shop",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "shop", Usage: "play a shop that loses its line instead"}},
		run:     runDemo,
	})
}

func runDemo(c *invocation) error {
	dir := "satchel-demo"
	if len(c.args) > 0 {
		dir = filepath.Clean(c.args[0])
	}
	if c.flags.Bool("shop") {
		return runShopDemo(c, dir)
	}
	left, err := demo.Run(c.ctx, dir, c.stdout)
	if err != nil {
		return err
	}
	try := c.printToTry
	config := "--config " + shellWord(left.Config)
	c.printf("\nYour turn. It is all in %s, and the phone number is still in dispute.", dir)
	c.printf("See both sides, let the rep's number win, and tell the laptop:")
	try("rejects show %d %s", left.Reject, config)
	try("rejects retry %d --prefer node %s", left.Reject, config)
	try("hub cycle %s", config)
	try("sync %s", shellWord(left.Node))
	c.printf("Look at the fleet, ask why a row went where it did, or open the console:")
	try("hub status %s", config)
	try("hub explain visit %d %s", left.Visit, config)
	try("hub serve %s", config)
	return nil
}

func runShopDemo(c *invocation, dir string) error {
	left, err := demo.RunShop(c.ctx, dir, c.stdout)
	if err != nil {
		return err
	}
	config := "--config " + shellWord(left.Config)
	c.printf("\nYour turn. It is all in %s. See the tree, the refused sale, the shop and the till:", dir)
	c.printToTry("hub status %s", config)
	c.printToTry("rejects show %d %s", left.Reject, config)
	c.printToTry("hub status --config %s", shellWord(left.ShopConfig))
	c.printToTry("status %s", shellWord(left.Till))
	return nil
}

// printToTry prints a command for the user to try.
func (c *invocation) printToTry(format string, args ...any) {
	c.printf("  %s %s", program(), fmt.Sprintf(format, args...))
}
