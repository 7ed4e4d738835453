package main

import (
	"crypto/rand"

	"github.com/urfave/cli/v2"

	"github.com/satchel/satchel/internal/headoffice/office"
)

func init() {
	register(command{
		name:    "operator",
		summary: "Manage the console's accounts",
		example: "satchel operator add ana --role admin\nsatchel operator list",
	})
	register(command{
		name: "operator add", args: "NAME",
		summary: "Give a person an account at the console",
		about: `Prints a new password, once and alone on a line. A viewer reads every page. An operator
also settles rejects, and pauses, resumes, refreshes and verifies nodes. An admin also
enrols and revokes nodes, sets their parameters, and manages accounts.

For OpenID Connect, NAME is the person's email address.`,
		example: "satchel operator add ana --role admin\nsatchel operator add ben@example.com --no-password",
		flags: accountFlags(
			&cli.StringFlag{Name: "role", Value: "operator", Usage: "the `ROLE`: viewer, operator or admin"}),
		run: onHub(operatorAdd),
	})
	register(command{
		name: "operator set", args: "NAME",
		summary: "Change an account's role or password",
		about:   "A lesser role or another password ends the account's sessions.",
		example: "satchel operator set ana --role viewer\nsatchel operator set ana --new-password",
		flags: accountFlags(
			&cli.StringFlag{Name: "role", Usage: "the `ROLE`: viewer, operator or admin"},
			&cli.BoolFlag{Name: "new-password", Usage: "print a new password"}),
		run: onHub(operatorSet),
	})
	register(command{
		name:    "operator list",
		summary: "List the console's accounts",
		example: "satchel operator list",
		flags:   hubFlags(jsonFlag()),
		run:     onHub(operatorList),
	})
	register(command{
		name: "operator remove", args: "NAME",
		summary: "End an account and its sessions",
		about:   "Its entries in the audit log stay. Restoring the hub does not bring it back.",
		example: "satchel operator remove ana",
		flags:   hubFlags(),
		run:     onHub(operatorRemove),
	})
}

func accountFlags(own ...cli.Flag) []cli.Flag {
	return hubFlags(append(own,
		&cli.BoolFlag{Name: "password-stdin", Usage: "read the password from standard input"},
		&cli.BoolFlag{Name: "no-password", Usage: "the person signs in only by OpenID Connect"},
		jsonFlag())...)
}

// accountChange reads the flags. made is the password, if this command has made it up.
func (c *invocation) accountChange(needsPassword bool) (change office.OperatorChange, made string, err error) {
	change.Role = office.Role(c.flags.String("role"))
	if err := change.Role.Check(); err != nil && c.flags.IsSet("role") {
		return change, "", usageError{err}
	}
	read := c.flags.Bool("password-stdin")
	none := c.flags.Bool("no-password")
	fresh := c.flags.Bool("new-password")
	switch {
	case read && none, fresh && (read || none):
		err = usagef("give only one of the flags for the password")
	case read:
		change.Password = new("")
		*change.Password, err = c.readSecret("password")
	case none:
		change.Password = new("")
	case fresh || needsPassword:
		made = rand.Text()
		change.Password = &made
	}
	return change, made, err
}

func operatorAdd(c *invocation, h *office.Hub) error {
	change, made, err := c.accountChange(true)
	if err != nil {
		return err
	}
	if err := h.Accounts.Add(c.ctx, c.args[0], change.Role, *change.Password); err != nil {
		return err
	}
	return c.printAccount(safef("Added %s, with the role %s.", c.args[0], change.Role), change.Role, made)
}

func operatorSet(c *invocation, h *office.Hub) error {
	change, made, err := c.accountChange(false)
	if err != nil {
		return err
	}
	if change == (office.OperatorChange{}) {
		return usagef("say what to change, with --role or one of the flags for the password")
	}
	if err := h.Accounts.Change(c.ctx, c.args[0], change); err != nil {
		return err
	}
	return c.printAccount(safef("Changed the account of %s.", c.args[0]), change.Role, made)
}

// printAccount says what was done. A password that was made is all of the standard output.
func (c *invocation) printAccount(done string, role office.Role, password string) error {
	switch {
	case c.wantsJSON():
		return c.printJSON(struct {
			Name     string      `json:"name"`
			Role     office.Role `json:"role,omitempty"`
			Password string      `json:"password,omitempty"`
		}{c.args[0], role, password})
	case password != "":
		c.printf("%s", password)
		c.notef("%s That password is shown only now; its holder can change it at the console.", done)
	default:
		c.printf("%s", done)
	}
	return nil
}

func operatorList(c *invocation, h *office.Hub) error {
	operators, err := h.Accounts.List(c.ctx)
	switch {
	case err != nil:
		return err
	case c.wantsJSON():
		return c.printJSON(operators)
	case len(operators) == 0:
		c.printf("There is no account, so the link that `satchel hub serve` prints signs in once.")
		c.printNext("run `%s` to make one.", c.hubCommand("operator add NAME --role admin"))
		return nil
	}
	t := newTable("NAME", "ROLE", "ADDED", "SIGNS IN BY")
	for _, o := range operators {
		way := "OpenID Connect"
		if o.HasPassword {
			way = "password"
		}
		t.add(o.Name, o.Role, clock(o.Added), way)
	}
	c.printTable(t)
	return nil
}

func operatorRemove(c *invocation, h *office.Hub) error {
	if err := h.Accounts.Remove(c.ctx, c.args[0]); err != nil {
		return err
	}
	c.printf("Removed %s, whose sessions have ended.", c.args[0])
	return nil
}
