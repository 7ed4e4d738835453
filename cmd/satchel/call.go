package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/roster"
)

// call is one run of a command. Flags are read through the embedded Context.
type call struct {
	*cli.Context
	// ctx ends at SIGINT or SIGTERM.
	ctx     context.Context
	command *command
	// args are as many as the command's args allows.
	args []string
	// typed has its arguments and flags, as they were given.
	typed []string
	// did says for the audit log what it has acted on, where typed does not.
	did    string
	stdout *output
	stderr io.Writer
}

const defaultConfig = "satchel.yaml"

// hubFlags adds --config to a command's own flags.
func hubFlags(own ...cli.Flag) []cli.Flag {
	return append(own, &cli.StringFlag{Name: "config", Usage: "the hub's rules are in `FILE` (default $SATCHEL_CONFIG, else satchel.yaml)"})
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON"} }

func sinceFlag() cli.Flag {
	return &cli.StringFlag{Name: "since", Usage: "only those since `WHEN`: 2d, 90m, 2027-01-31 or '2027-01-31 09:00'"}
}

func (c *call) config() string {
	return cmp.Or(c.String("config"), os.Getenv("SATCHEL_CONFIG"), defaultConfig)
}

// onHub makes a command's run out of work on the open hub.
func onHub(work func(*call, *office.Hub) error) func(*call) error {
	return func(c *call) error {
		h, err := c.openHub()
		if err != nil {
			return err
		}
		defer h.Close()
		return c.attend(h, work)
	}
}

func (c *call) openHub() (*office.Hub, error) {
	return c.openHubWarning(c.warn)
}

func (c *call) openHubWarning(warn func(error)) (*office.Hub, error) {
	const variable = "SATCHEL_MAX_TRANSACTION_MIB"
	mebibytes, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), "0"), 10, 32)
	if err != nil {
		return nil, usagef("$%s must be a whole number, such as 4096", variable)
	}
	return office.Open(c.ctx, c.config(), office.Options{Warn: warn, MaxTransaction: int64(mebibytes) << 20})
}

// hubCommand spells a next step at the same hub, such as "hub cycle", ready to paste.
func (c *call) hubCommand(words string) string {
	if config := c.String("config"); config != "" {
		words += " --config " + shellWord(config)
	}
	return program() + " " + words
}

// since returns the time that --since names, or the zero time.
func (c *call) since() (time.Time, error) {
	text := c.String("since")
	if text == "" {
		return time.Time{}, nil
	}
	if span, ok := rules.ParseDuration(text); ok {
		return time.Now().Add(-span), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usagef("--since %q is not a duration such as 2d, a date such as 2027-01-31, or a time such as '2027-01-31 09:00'", text)
}

// number reads an argument as a positive decimal number. what names it in the error.
func number(what, word string) (int64, error) {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil || n <= 0 {
		return 0, usagef("%s must be a positive whole number, and %q is not", what, word)
	}
	return n, nil
}

// pair cuts K=V at the first equals sign.
func pair(word string) (key, text string, err error) {
	key, text, found := strings.Cut(word, "=")
	if !found || key == "" {
		return "", "", usagef("%q is not of the form NAME=VALUE", word)
	}
	return key, text, nil
}

// requestArgs reads a request's K=V arguments, as text.
func requestArgs(words []string) (map[string]any, error) {
	args := map[string]any{}
	for _, word := range words {
		key, text, err := pair(word)
		if err != nil {
			return nil, err
		}
		if _, twice := args[key]; twice {
			return nil, usagef("the argument %s is given twice", key)
		}
		args[key] = text
	}
	return args, nil
}

// params reads a node's parameters. A name may repeat, and "K=" gives it no value.
func params(words []string) (office.Params, error) {
	all, err := roster.ParseParams(words)
	if err != nil {
		return nil, usageError{err}
	}
	return all, nil
}
