package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
	"github.com/satchel/satchel/internal/line/comms"
	"github.com/satchel/satchel/txfile"
)

func init() {
	register(command{
		name: "status", args: "DB",
		summary: "Show what is pending and rejected at a node",
		example: "satchel status ana.db",
		flags:   []cli.Flag{jsonFlag()},
		run:     onNode(statusOfNode),
	})
}

// shownRejects is how many of a node's rejects its status lists.
const shownRejects = 20

const oldHub = "the hub has not answered this Satchel yet; " +
	"if it runs an earlier one, the node's work waits for the hub's upgrade"

func statusOfNode(c *invocation, n *client.Node) error {
	s, err := n.Status(c.ctx)
	if err != nil {
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(s)
	}
	t := newTable()
	t.add("Node:", s.Node)
	t.add("Hub:", cmp.Or(s.Via, "not known; give --via to each sync"))
	if others := slices.DeleteFunc(s.URLs, func(url string) bool { return url == s.Via }); len(others) > 0 {
		t.add("Also at:", strings.Join(others, ", "))
	}
	if barred := comms.Restriction(s.State).Err(s.Node); barred != nil {
		t.add("State:", barred.Error())
	}
	t.add("Last sync:", fmt.Sprintf("%s; at cycle %d, schema version %d", ago(s.LastSync), s.Cycle, s.Schema))
	t.add("Pending:", count(s.Pending, "transaction"))
	t.add("Rejects:", comma(s.Rejects)+" open or held")
	var keys []string
	for _, table := range slices.Sorted(maps.Keys(s.Keys)) {
		keys = append(keys, table+" "+comma(s.Keys[table]))
	}
	unfit := count(s.Unfit, "pending transaction") + " left out of the tables until the hub has decided"
	for _, line := range []struct {
		shown      bool
		name, text string
	}{
		{s.Provisional > 0, "Provisional:", count(s.Provisional, "transaction") + " that only the branch has accepted"},
		{keys != nil, "Keys:", strings.Join(keys, "; ")},
		{!s.Filled, "Empty:", "it has joined, and has not had its rows yet"},
		{s.Waiting > 0, "Waiting:", count(s.Waiting, "file") + " received and not applied"},
		{s.Hold != 0, "Hold:", describeHold(c, s)},
		{s.Unfit > 0, "Unfit:", unfit},
		{s.Refused > 0, "Refused:", count(s.Refused, "row") + " from the hub: " + cmp.Or(s.Refusal, "discarded there")},
		{s.HubFormat < txfile.Version, "Format:", oldHub},
		{s.Problem != "", "Problem:", s.Problem},
	} {
		if line.shown {
			t.add(line.name, line.text)
		}
	}
	c.printTable(t)
	if s.Rejects == 0 {
		return nil
	}
	return printOwnRejects(c, n)
}

func printOwnRejects(c *invocation, n *client.Node) error {
	all, err := n.Rejects(c.ctx)
	open := slices.DeleteFunc(all, func(r client.Reject) bool { return r.State != "open" && r.State != "held" })
	t := newTable("ID>", "STATE", "KIND", "LABEL", "MESSAGE")
	for _, r := range open[:min(len(open), shownRejects)] {
		t.add(r.ID, r.State, r.Kind, r.Label, r.Message)
	}
	c.printf("")
	c.printTable(t)
	if len(open) > shownRejects {
		c.printf("and %s more, in the table satchel_rejects", comma(len(open)-shownRejects))
	}
	c.printNext("rejects are corrected or discarded at the hub, with `satchel rejects`.")
	return err
}

func describeHold(c *invocation, s client.Status) string {
	if s.Offered == 0 {
		return fmt.Sprintf("at schema version %d", s.Hold)
	}
	return fmt.Sprintf("the node is held at schema version %d, and version %d waits; "+
		"once the application is ready, run `satchel hold %s --off`",
		s.Hold, s.Offered, shellWord(c.args[0]))
}
