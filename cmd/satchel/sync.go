package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/client"
)

func init() {
	register(command{
		name: "sync", args: "DB",
		summary: "Send a node's work to the hub, and apply what the hub has sent",
		about: `Packs new transactions (precomms), moves files both ways (comms), and applies
what has arrived (postcomms). The application may keep working meanwhile. If
another sync is running, this one waits.`,
		example: "satchel sync ana.db\n" +
			"satchel sync ana.db --via https://hub.example.com --wait\n" +
			"satchel sync ana.db --via /media/stick",
		flags: syncFlags(viaFlag(),
			&cli.StringFlag{Name: "only", Usage: "run one `PHASE`: precomms, comms or postcomms"},
			&cli.BoolFlag{Name: "wait", Usage: "stay until the verdicts are back"},
			jsonFlag()),
		run: onNode(syncNode),
	})
}

// nodeSyncOptions is syncOptions for an open node.
func (c *invocation) nodeSyncOptions(n *client.Node) (client.SyncOptions, error) {
	return c.syncOptions(c.args[0], n.Name(), n.Via())
}

func syncNode(c *invocation, n *client.Node) error {
	options, err := c.nodeSyncOptions(n)
	if err != nil {
		return err
	}
	options.Only = client.Phase(c.flags.String("only"))
	options.Wait = c.flags.Bool("wait")
	switch {
	case !slices.Contains([]client.Phase{"", client.PreComms, client.Comms, client.PostComms}, options.Only):
		return usagef("--only takes precomms, comms or postcomms, not %q", options.Only)
	case options.Wait && options.Only != "":
		return usagef("--wait needs all three phases; leave out --only")
	}
	result, err := n.Sync(c.ctx, options)
	if err != nil {
		if result.Cycles > 0 {
			c.notef("What had arrived was applied: %s.", count(result.Changes, "change"))
		}
		return err
	}
	if c.wantsJSON() {
		return c.printJSON(result)
	}
	status, err := n.Status(c.ctx)
	if err != nil {
		return err
	}
	printSync(c, result, options.Only, status)
	if status.Offered != 0 {
		c.warn(errors.New(describeHold(c, status)))
	}
	return nil
}

func printSync(c *invocation, r client.Result, only client.Phase, status client.Status) {
	if only == "" || only == client.PreComms {
		c.printf("Packed:   %s", count(r.Packed, "transaction"))
	}
	if only == "" || only == client.Comms {
		c.printf("Moved:    %s up, %s down", size(r.BytesSent), size(r.BytesReceived))
	}
	if only == "" || only == client.PostComms {
		tables := ""
		if r.Changes > 0 && len(r.Tables) > 0 {
			tables = " in " + joinFirst(r.Tables, 5)
		}
		c.printf("Applied:  %s%s; %s", count(r.Changes, "change"), tables, count(r.Verdicts, "verdict"))
	}
	if r.Refreshed {
		c.printf("          The hub has refreshed this node.")
	}
	if status.Pending > 0 {
		c.printf("Pending:  %s, until the hub has answered", count(status.Pending, "transaction"))
	}
	if r.Rejects > 0 {
		c.printf("Rejected: %s", count(r.Rejects, "transaction"))
	}
	if r.Rejects > 0 || r.Cycles > 0 && status.Unfit+status.Refused > 0 {
		c.printNext("run `satchel status %s` to see what could not be applied.", shellWord(c.args[0]))
	}
}
