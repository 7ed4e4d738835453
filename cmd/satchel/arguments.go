package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/roster"
)

func sinceFlag() cli.Flag {
	return &cli.StringFlag{Name: "since", Usage: "only those since `WHEN`: 2d, 90m, 2027-01-31 or '2027-01-31 09:00'"}
}

// since returns the time that --since names, or the zero time.
func (c *invocation) since() (time.Time, error) {
	text := c.flags.String("since")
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
	return time.Time{}, usagef("--since %q is not a duration such as 2d, "+
		"a date such as 2027-01-31, or a time such as '2027-01-31 09:00'", text)
}

// parsePositive reads an argument as a positive decimal number. what names it in the error.
func parsePositive(what, word string) (int64, error) {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil || n <= 0 {
		return 0, usagef("%s must be a positive whole number, and %q is not", what, word)
	}
	return n, nil
}

// cutPair cuts K=V at the first equals sign.
func cutPair(word string) (key, text string, err error) {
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
		key, text, err := cutPair(word)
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

// parseParams reads a node's parameters. A name may repeat, and "K=" gives it no value.
func parseParams(words []string) (office.Params, error) {
	all, err := roster.ParseParams(words)
	if err != nil {
		return nil, usageError{err}
	}
	return all, nil
}
