package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// command describes one command or, if it has no run, a group of them.
type command struct {
	// name has the words after "satchel", such as "hub setup".
	name string
	// args names the arguments, and so fixes their number: "[DIR]" may be left
	// out, and "NAME…" may repeat.
	args string
	// summary is one line, with no full stop.
	summary string
	// about may add paragraphs to the help.
	about string
	// example has a command line on each line.
	example string
	// flags name their values in back quotes: "write into `DIR`".
	flags []cli.Flag
	run   func(*invocation) error
	// hidden keeps the command out of help and completion.
	hidden bool
}

// commands has every command and group by its name. The root's name is empty.
var commands = map[string]*command{}

func register(cmd command) { commands[cmd.name] = &cmd }

func init() {
	register(command{
		summary: "Keeps a head-office database and many mostly offline SQLite databases in step",
		example: "satchel demo\nsatchel hub init shop.db",
		flags:   []cli.Flag{&cli.BoolFlag{Name: "version", Usage: "print the version"}},
	})
	register(command{
		name:    "hub",
		summary: "Set up and run the head office",
		example: "satchel hub init shop.db\nsatchel hub cycle",
	})
	register(command{
		name:    "node",
		summary: "Add and manage nodes, at the hub",
		example: "satchel node add ana --param region=north",
	})
	register(command{
		name:    "rejects",
		summary: "Look at, correct and close rejected transactions",
		example: "satchel rejects list",
	})
	register(command{name: "file", summary: "Read and check transaction files", example: "satchel file dump FILE"})
}

func (cmd *command) fullName() string { return strings.TrimSpace("satchel " + cmd.name) }

// word returns the last word of the command's name.
func (cmd *command) word() string { return cmd.name[strings.LastIndex(cmd.name, " ")+1:] }

func (cmd *command) child(word string) *command {
	if word == "" || strings.Contains(word, " ") {
		return nil
	}
	return commands[strings.TrimSpace(cmd.name+" "+word)]
}

// helpOrder is the order in which a new user meets the commands. The rest follow by name.
var helpOrder = []string{"demo", "hub", "node", "rejects", "operator", "sync", "watch", "join", "init", "setup",
	"cycle", "serve", "add", "list", "summary", "show", "retry", "edit", "discard", "status", "set", "pause", "resume",
	"next-id", "request", "requests", "hold", "conflicts", "explain", "dump", "verify", "migrate", "backup", "refresh",
	"revoke", "uninstall", "file"}

func (cmd *command) children() (children []*command) {
	for _, other := range commands {
		if cmd.child(other.word()) == other && !other.hidden {
			children = append(children, other)
		}
	}
	// The -1 of a command that helpOrder lacks becomes the highest rank.
	rank := func(c *command) uint { return uint(slices.Index(helpOrder, c.word())) }
	slices.SortFunc(children, func(a, b *command) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.name, b.name))
	})
	return children
}

func (cmd *command) flag(name string) cli.DocGenerationFlag {
	for _, flag := range cmd.flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func (cmd *command) usage() string {
	if cmd.run == nil {
		return cmd.fullName() + " COMMAND"
	}
	usage := strings.TrimSpace(cmd.fullName() + " " + cmd.args)
	if len(cmd.flags) > 0 {
		usage += " [flags]"
	}
	return usage
}

// checkCount fails if there are fewer or more arguments than the command's args allows.
func (cmd *command) checkCount(given []string) error {
	names := strings.Fields(cmd.args)
	if len(given) < len(names) && !strings.HasPrefix(names[len(given)], "[") {
		return usagef("%s is missing", strings.TrimSuffix(names[len(given)], "…"))
	}
	if len(given) > len(names) && !strings.Contains(cmd.args, "…") {
		return usagef("%q is one argument too many", given[len(names)])
	}
	return nil
}
