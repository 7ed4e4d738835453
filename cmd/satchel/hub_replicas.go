package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
	"github.com/satchel/satchel/internal/headoffice/rules"
)

func init() {
	register(command{
		name: "hub replicas", args: "[TABLE] [KEY…]",
		summary: "List the sites that hold a table or a row, best first",
		about: `CURRENT says whether the node has confirmed the hub's latest version, which it does
one sync after it got it. AS OF is when it last had all that the hub had distributed.
CALLS is the usual time between its calls, as cycles find them. LINE is the speed of its
last large sync over HTTP. Without TABLE, this is about all of each node's rows.`,
		example: "satchel hub replicas\n" +
			"satchel hub replicas customer --fresh 1h\n" +
			"satchel hub replicas customer 42 --json",
		flags: hubFlags(
			&cli.StringFlag{Name: "fresh", Usage: "only those whose AS OF is within this `DURATION`, such as 1h"},
			jsonFlag()),
		run: onHub(hubReplicas),
	})
}

func hubReplicas(c *invocation, h *office.Hub) error {
	var filter office.ReplicaFilter
	if len(c.args) > 0 {
		filter.Table = c.args[0]
		for _, word := range c.args[1:] {
			filter.Key = append(filter.Key, word)
		}
	}
	if c.flags.IsSet("fresh") {
		var ok bool
		filter.Fresh, ok = rules.ParseDuration(c.flags.String("fresh"))
		if !ok || filter.Fresh <= 0 {
			return usagef("--fresh %q is not a duration such as 1h or 2d", c.flags.String("fresh"))
		}
	}
	replicas, err := h.Routing.Replicas(c.ctx, filter)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(replicas)
	case len(replicas) == 0 && filter.Fresh > 0:
		c.printf("No node is known to have a copy as fresh as that.")
	case len(replicas) == 0:
		c.printf("No node has a copy.")
	default:
		printReplicas(c, replicas, filter.Table != "" && len(filter.Key) == 0)
	}
	return nil
}

func printReplicas(c *invocation, replicas []office.Replica, withRows bool) {
	headings := []string{"NODE", "STATE", "CURRENT", "AS OF", "CONTACT", "CALLS", "LINE>"}
	if withRows {
		headings = append(headings, "ROWS>")
	}
	t := newTable(headings...)
	for _, r := range replicas {
		current := "no"
		if r.Current {
			current = "yes"
		} else if r.Branch != "" {
			current = "unknown"
		}
		asOf := "unknown"
		if !r.AsOf.IsZero() {
			asOf = ago(r.AsOf)
		}
		line := "-"
		if r.Speed > 0 {
			line = size(r.Speed) + "/s"
		}
		cells := []any{r.Node, r.State, current, asOf, ago(r.LastContact), spellCalls(r), line, comma(r.Rows)}
		t.add(cells[:len(headings)]...)
	}
	c.printTable(t)
}

func spellCalls(r office.Replica) string {
	if r.Interval == 0 {
		return "-"
	}
	unit := time.Second
	if r.Interval < 10*time.Second {
		unit = 100 * time.Millisecond
	}
	text := "every " + max(r.Interval.Round(unit), unit).String()
	if jitter := r.Jitter.Round(unit); jitter > 0 {
		text += " ±" + jitter.String()
	}
	if r.Late {
		text += ", late"
	}
	return text
}
