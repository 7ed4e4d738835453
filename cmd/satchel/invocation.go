package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// invocation is one run of a command.
type invocation struct {
	// ctx ends at SIGINT or SIGTERM.
	ctx     context.Context
	command *command
	flags   *cli.Context
	// args has the arguments. Their number has been checked against command.args.
	args []string
	// typed has the arguments and flags, as they were given.
	typed []string
	// actedOn says for the audit log what the command has acted on, where typed does not.
	actedOn string
	stdout  *output
	stderr  io.Writer
}

const defaultConfig = "satchel.yaml"

// hubFlags adds --config to a command's own flags.
func hubFlags(own ...cli.Flag) []cli.Flag {
	const usage = "the hub's rules are in `FILE` (default $SATCHEL_CONFIG, else satchel.yaml)"
	return append(own, &cli.StringFlag{Name: "config", Usage: usage})
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON"} }

func (c *invocation) config() string {
	return cmp.Or(c.flags.String("config"), os.Getenv("SATCHEL_CONFIG"), defaultConfig)
}

// onHub returns a command's run function, which opens the hub and calls work.
func onHub(work func(*invocation, *office.Hub) error) func(*invocation) error {
	return func(c *invocation) error {
		h, err := c.openHub()
		if err != nil {
			return err
		}
		defer h.Close()
		return c.runAudited(h, work)
	}
}

func (c *invocation) openHub() (*office.Hub, error) {
	return c.openHubWarning(c.warn)
}

// openHubWarning opens the hub, and sends its warnings to warn.
func (c *invocation) openHubWarning(warn func(error)) (*office.Hub, error) {
	const variable = "SATCHEL_MAX_TRANSACTION_MIB"
	mebibytes, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), "0"), 10, 32)
	if err != nil {
		return nil, usagef("$%s must be a whole number, such as 4096", variable)
	}
	return office.Open(c.ctx, c.config(), office.Options{Warn: warn, MaxTransaction: int64(mebibytes) << 20})
}

// hubCommand spells a command at the same hub, such as "hub cycle", ready to paste.
func (c *invocation) hubCommand(words string) string {
	if config := c.flags.String("config"); config != "" {
		words += " --config " + shellWord(config)
	}
	return program() + " " + words
}
