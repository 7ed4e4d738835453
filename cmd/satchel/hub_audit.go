package main

import (
	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "hub audit",
		summary: "Show who did what, at the console and by commands",
		about: `The newest comes first. WHO is an account of the console or, for a command, the login
that ran it. An action that is under way, or that was cut off, has no outcome.`,
		example: "satchel hub audit --since 2d\nsatchel hub audit --operator ana --json",
		flags: hubFlags(
			&cli.StringFlag{Name: "operator", Usage: "only what `NAME` did"},
			sinceFlag(),
			&cli.IntFlag{Name: "limit", Value: 1000, Usage: "show at most `N`"},
			jsonFlag()),
		run: onHub(hubAudit),
	})
}

func hubAudit(c *invocation, h *office.Hub) error {
	since, err := c.since()
	if err != nil {
		return err
	}
	if c.flags.Int("limit") <= 0 {
		return usagef("--limit must be a positive whole number")
	}
	filter := office.AuditFilter{Operator: c.flags.String("operator"), Since: since}
	entries, total, err := h.AuditLog(c.ctx, filter, 0, c.flags.Int("limit"))
	if err != nil {
		return err
	}
	if total > len(entries) {
		c.notef("These are the newest %s of %s entries; --limit shows more.", comma(len(entries)), comma(total))
	}
	switch {
	case c.wantsJSON():
		return c.printJSON(entries)
	case total == 0:
		c.printf("No entry matches.")
		return nil
	}
	t := newTable("WHEN", "WHO", "VIA", "ACTION", "ABOUT", "OUTCOME")
	for _, e := range entries {
		outcome := e.Outcome
		if e.Failed {
			outcome = "failed: " + outcome
		}
		t.add(clock(e.At), e.Operator, e.Via, e.Action, clip(e.Detail, 80), clip(outcome, 80))
	}
	c.printTable(t)
	return nil
}
