package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/ops/dump"
)

func init() {
	register(command{
		name: "file verify", args: "FILE…",
		summary: "Check that transaction files are whole",
		about: `Reads each file to its end, and the segments that lie beside it. It exits 3 if a
file is damaged, belongs to another hub or node, or is from a newer Satchel.`,
		example: "satchel file verify mailbox/up/*.sat\nsatchel file verify /media/stick/down/ana/*.sat --db ana.db",
		flags:   fileFlags(),
		run:     fileVerify,
	})
}

func fileFlags() []cli.Flag {
	return hubFlags(&cli.StringFlag{Name: "db", Usage: "use the keys of the node `DB`, not the hub's"}, jsonFlag())
}

func fileKeys(c *invocation) (dump.Keys, error) {
	if c.flags.IsSet("db") {
		return dump.NodeKeys(c.flags.String("db"))
	}
	h, err := c.openHub()
	if err != nil {
		return dump.Keys{}, errors.Join(err, errors.New("away from the hub, name the node's database with --db"))
	}
	defer h.Close()
	keys, err := h.FileKeys(c.ctx)
	return dump.Keys(keys), err
}

func fileVerify(c *invocation) (found error) {
	keys, err := fileKeys(c)
	if err != nil {
		return err
	}
	type verdict struct {
		Path    string     `json:"path"`
		State   string     `json:"state"`
		Message string     `json:"message,omitempty"`
		File    *dump.File `json:"file,omitempty"`
	}
	var verdicts []verdict
	for _, path := range c.args {
		f, err := dump.Read(path, keys, nil)
		v := verdict{Path: path, State: "sound", File: f}
		if err != nil {
			v.State = dump.Fault(err)
			if v.State == "" {
				return err
			}
			v.Message = err.Error()
			found = errFound
		}
		switch {
		case c.wantsJSON():
			verdicts = append(verdicts, v)
		case err != nil:
			c.printf("%-7s  %s", v.State, err)
		default:
			c.printf("%-7s  %s: %s", v.State, path, describeContents(f))
			warnOfMissingSegments(c, f)
		}
	}
	if c.wantsJSON() {
		unprinted := c.printJSON(verdicts)
		return errors.Join(unprinted, found)
	}
	return found
}

func describeContents(f *dump.File) string {
	if f.Transactions > 0 {
		return count(f.Transactions, "transaction") + " with " + count(f.Changes, "change")
	}
	return count(f.Changes, "change")
}

func warnOfMissingSegments(c *invocation, f *dump.File) {
	for _, s := range f.Segments {
		if s.Path == "" {
			c.warn(errors.New(safef("%s goes on in %s, which is not beside it, and was not read", f.Path, s.Name)))
		}
	}
}
