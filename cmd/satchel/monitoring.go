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
	return &cli.StringFlag{Name: "overdue", Usage: "a node is overdue after `TIME` without contact, or with off, never (default $SATCHEL_OVERDUE, else 3d)"}
}

func checkFlag() cli.Flag {
	return &cli.BoolFlag{Name: "check", Usage: "print only what needs a person, and exit 3 if anything does"}
}

// setting returns a flag's value or, if it is not given, that of an environment variable.
func (c *call) setting(flag, variable string) string {
	if c.IsSet(flag) {
		return strings.TrimSpace(c.String(flag))
	}
	return strings.TrimSpace(os.Getenv(variable))
}

func (c *call) overdue() (time.Duration, error) {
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
func checkHub(c *call, h *office.Hub) error {
	overdue, err := c.overdue()
	if err != nil {
		return err
	}
	report, err := monitor.Check(c.ctx, h, overdue)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		err = c.printJSON(struct {
			Conditions []monitor.Condition `json:"conditions"`
			office.Status
		}{append([]monitor.Condition{}, report.Conditions...), report.Status})
	case len(report.Conditions) == 0:
		c.printf("Nothing needs attention.")
	default:
		for _, condition := range report.Conditions {
			c.printf("%s: %s\n  %s", condition.Kind, condition, condition.Advice)
		}
	}
	if err == nil && len(report.Conditions) > 0 {
		return errFound
	}
	return err
}

// recordCycle lets `hub status --check` see cycles that fail under cron. A stick
// that is missing, or half a cycle that works, says nothing of the hub.
func (c *call) recordCycle(h *office.Hub, options office.CycleOptions, failure error) {
	if failure != nil && options.Via != "" || failure == nil && options.Only != "" {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
	defer cancel()
	if err := h.RecordCycle(ctx, failure); err != nil && failure == nil && c.ctx.Err() == nil {
		c.warn(err)
	}
}
