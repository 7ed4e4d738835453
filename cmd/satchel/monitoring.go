package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
	"github.com/satchel/satchel/internal/ops/monitor"
)

func overdueFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "overdue",
		Usage: "a node is overdue after `TIME` without contact, or with off, never (default $SATCHEL_OVERDUE, else 3d)",
	}
}

func checkFlag() cli.Flag {
	return &cli.BoolFlag{Name: "check", Usage: "print only what needs a person, and exit 3 if anything does"}
}

// setting returns a flag's value or, if it is not given, that of an environment variable.
func (c *invocation) setting(flag, variable string) string {
	if c.flags.IsSet(flag) {
		return strings.TrimSpace(c.flags.String(flag))
	}
	return strings.TrimSpace(os.Getenv(variable))
}

func (c *invocation) overdue() (time.Duration, error) {
	text := c.setting("overdue", "SATCHEL_OVERDUE")
	span, ok := rules.ParseDuration(text)
	switch {
	case text == "":
		return monitor.DefaultOverdue, nil
	case text == "off":
		return 0, nil
	case !ok:
		return 0, usagef("--overdue %q is not off, or a duration such as 3d or 12h", text)
	}
	return span, nil
}

// checkHub is `hub status --check`.
func checkHub(c *invocation, h *office.Hub) error {
	overdue, err := c.overdue()
	if err != nil {
		return err
	}
	report, err := monitor.Check(c.ctx, h, overdue)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		result := struct {
			Conditions []monitor.Condition `json:"conditions"`
			office.Status
		}{append([]monitor.Condition{}, report.Conditions...), report.Status}
		if err := c.printJSON(result); err != nil {
			return err
		}
	case len(report.Conditions) == 0:
		c.printf("Nothing needs attention.")
	default:
		for _, condition := range report.Conditions {
			c.printf("%s: %s\n  %s", condition.Kind, condition, condition.Advice)
		}
	}
	if len(report.Conditions) > 0 {
		return errFound
	}
	return nil
}

// recordCycle lets `hub status --check` see cycles that fail under cron. It leaves out a failure with a carried
// folder, which may only be missing, and a success of half a cycle: neither shows how the hub is.
func (c *invocation) recordCycle(h *office.Hub, options office.CycleOptions, failure error) {
	if failure != nil && options.Via != "" || failure == nil && options.Only != "" {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
	defer cancel()
	if err := h.RecordCycle(ctx, failure); err != nil && failure == nil && c.ctx.Err() == nil {
		c.warn(err)
	}
}
